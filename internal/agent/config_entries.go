package agent

import (
	"log/slog"

	"muster/internal/server/leader"
)

func (a *Agent) bootstrapEntries(logger *slog.Logger) {
	switch records := a.cfg.BootstrapEntries; {
	case len(records) == 0:
	case a.cfg.PrimaryDatacenter != a.cfg.Datacenter:
		logger.Warn("config_entries.bootstrap has no effect here, since entries are copied from the primary datacenter")
	default:
		a.whileLeading(leader.BootstrapEntries(a.store, a.consensus, records, logger))
	}
}

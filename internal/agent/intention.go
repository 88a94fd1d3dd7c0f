package agent

import (
	"log/slog"

	"muster/internal/server/leader"
)

func (a *Agent) serveIntentions(logger *slog.Logger) {
	a.server.ServeIntentions(a.cfg.Datacenter)
	a.whileLeading(leader.KeepIntentionDefault(a.store, a.consensus, a.cfg.DefaultIntentionPolicy, logger))
}

package agent

import (
	"log/slog"

	"muster/internal/security/auth"
	"muster/internal/server/leader"
)

// followPrimary makes a secondary datacenter's server pass on the requests that belong to
// the primary, and copy the primary's records while it leads.
func (a *Agent) followPrimary(logger *slog.Logger) {
	if a.cfg.PrimaryDatacenter == a.cfg.Datacenter {
		return
	}
	a.server.SetPrimary(a.cfg.PrimaryDatacenter)
	for _, duty := range a.replication(logger).RecordDuties() {
		a.whileLeading(duty)
	}
}

func (a *Agent) replication(logger *slog.Logger) leader.Replication {
	return leader.Replication{
		Store: a.store, Proposer: a.consensus, Router: a.router, Primary: a.cfg.PrimaryDatacenter, Logger: logger,
		ACLs: a.cfg.ACL.Enabled, Token: func() string { return a.tokens.Get(auth.ReplicationToken) },
	}
}

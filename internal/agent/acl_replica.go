package agent

import (
	"context"
	"log/slog"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/security/auth"
)

// useReplica keeps a secondary server from trusting global tokens that replication
// has stopped following. Call it after the server has been given its ACL options.
func (a *Agent) useReplica(logger *slog.Logger) {
	if a.fromState.IsPrimary() || !a.cfg.ACL.TokenReplication {
		return
	}
	replica := &auth.Replica{
		Status: func(ctx context.Context, datacenter string) (model.ReplicationStatus, error) {
			status, _, err := rpc.Call(ctx, a.router, op.ReplicationStatus, rpc.Options{Datacenter: datacenter}, op.None{})
			return status, err
		},
		OnLag:      a.server.ReleaseBlocked,
		MarkerFile: a.dataPath("acl-replication-stalled"),
		Logger:     logger,
	}
	a.server.TrustCopiedTokens(replica.Trusted)
	a.fromState.UseReplica(replica)
}

// watchReplica makes requests, so it starts once the server has all its handlers.
func (a *Agent) watchReplica() error {
	if a.fromState != nil {
		a.background(a.fromState.WatchReplica)
	}
	return nil
}

package agent

import (
	"context"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/mesh/entry"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/view"
)

// followCentralExpose is local.Options.CentralExpose.
func (a *Agent) followCentralExpose(ctx context.Context, token func() string, service string, report func(bool)) {
	follower := view.Follower[string, op.Defaults]{Router: a.router, Read: op.ProxyDefaults, Request: service, Mode: rpc.Stale, Token: token}
	backoff := pace.Backoff{First: time.Second, Max: 15 * time.Second, Jitter: 1}
	var have rpc.Version
	for ctx.Err() == nil {
		update, err := follower.Next(ctx, have)
		if err != nil {
			a.logger.Debug("cannot read whether a service's checks are exposed", "service", service, "error", err)
			pace.Sleep(ctx, backoff.Next())
			continue
		}
		backoff.Reset()
		have = update.Version
		report(entry.ExposesChecks(update.Value, service))
	}
}

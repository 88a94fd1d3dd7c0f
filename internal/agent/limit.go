package agent

import (
	"muster/internal/config"
	"muster/internal/security/limit"
)

type limits struct {
	httpConns, rpcConns *limit.Conns
	http                *limit.HTTP
	calls               *limit.Rate     // that a client makes
	requests            *limit.Requests // that a server takes
}

func (a *Agent) makeLimits() error {
	a.limits = limits{
		httpConns: limit.NewConns("limits.http_max_conns_per_client"),
		rpcConns:  limit.NewConns("limits.rpc_max_conns_per_client"),
		http:      limit.NewHTTP(a.cfg.HTTP.ReadTimeout, a.cfg.HTTP.WriteTimeout),
		calls:     limit.NewRate("limits.rpc_rate"),
		requests:  limit.NewRequests(a.named("server")),
	}
	a.setLimits(a.cfg)
	a.onReload(a.setLimits)
	return nil
}

func (a *Agent) setLimits(cfg *config.Config) {
	l, settings := a.limits, cfg.Limits
	l.httpConns.Set(settings.HTTPMaxConnsPerClient)
	l.rpcConns.SetFunc(func() int { return settings.RPCMaxConnsPerClient + settings.RPCConnsPerNode*a.countNodes() })
	l.requests.Set(settings.RequestMode, settings.ReadRate, settings.WriteRate)
	if !cfg.Server {
		l.calls.Set(settings.RPCRate, settings.RPCMaxBurst)
	}
}

func (a *Agent) countNodes() int {
	nodes, _, _ := a.store.Snapshot().Sizes()
	return nodes
}

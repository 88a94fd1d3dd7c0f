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
	a.limits.set(a.cfg)
	a.onReload(a.limits.set)
	return nil
}

func (l limits) set(cfg *config.Config) {
	settings := cfg.Limits
	l.httpConns.Set(settings.HTTPMaxConnsPerClient)
	l.rpcConns.Set(settings.RPCMaxConnsPerClient)
	l.requests.Set(settings.RequestMode, settings.ReadRate, settings.WriteRate)
	if !cfg.Server {
		l.calls.Set(settings.RPCRate, settings.RPCMaxBurst)
	}
}

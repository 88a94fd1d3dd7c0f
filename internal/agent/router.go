package agent

import (
	"muster/internal/model"
	"muster/internal/rpc"
	"muster/internal/view"
)

func (a *Agent) makeDialer() error {
	a.dialer = &rpc.Dialer{Datacenter: a.cfg.Datacenter, ClusterID: a.greetingID, Source: a.cfg.RPC.Bind.Addr(), TLS: a.outgoingTLS}
	a.dialer.RemoteClusterID = a.remoteClusterID
	return nil
}

// greetingID is asked for at each new connection, which to a client says that it may have lost a server.
func (a *Agent) greetingID() string {
	if !a.cfg.Server && a.lanPool != nil {
		a.lanPool.RecheckServers()
	}
	return a.clusterID()
}

// clusterID is kept with the log on a server. A client's is chosen by gossip, and saved with its identity.
func (a *Agent) clusterID() string {
	switch {
	case a.cfg.Server:
		return a.consensus.ClusterID()
	case a.lan != nil:
		return a.lan.Self().ClusterID
	}
	return a.identity.ClusterID()
}

func (a *Agent) remoteClusterID(datacenter string) string {
	if a.wan == nil {
		return ""
	}
	return a.wan.ClusterOf(datacenter)
}

func (a *Agent) startRouter() error {
	opts := rpc.RouterOptions{
		Node: a.cfg.Node.Name, Dialer: a.dialer, LAN: everyMember{a.lan}, HoldTimeout: a.cfg.RPC.HoldTimeout,
		Admit: a.limits.calls.Take, ReadTimeout: a.cfg.Limits.RPCClientTimeout,
	}
	if a.wan != nil {
		opts.WAN = a.wan // as listed: a replaced server must not keep a retired datacenter known
	}
	a.router = rpc.NewRouter(opts)
	a.onStop(a.router.Close)
	a.views = view.New(a.router)
	a.onStop(a.views.Close)
	return nil
}

// everyMember includes the members that wait for a name, since they may still vote.
type everyMember struct{ membership }

func (e everyMember) Members() []model.Member { return e.All() }

package agent

import (
	"context"
	"net"
	"net/netip"

	"muster/internal/model"
	"muster/internal/security/limit"
	"muster/internal/server/peering"
)

// servePeering comes after serveAuthority.
func (a *Agent) servePeering() {
	opts := peering.Options{
		Datacenter: a.cfg.Datacenter, Store: a.store, Proposer: a.consensus, Logger: a.named("peering"),
		Sign: a.authority.SignPeering, SignForGateways: a.authority.SignForGateways,
		Servers: a.peeringAddresses, DialLeader: a.dialLeaderForPeer,
	}
	if a.cfg.CA.NoPeering {
		opts.Disabled = model.ErrFailed.Errorf("peering is off: set peering.enabled on the servers")
	} else if a.authority == nil {
		opts.Disabled = model.ErrFailed.Errorf("peering needs the certificate authority: set connect.enabled on the servers")
	}
	a.peering = peering.New(opts)
	a.server.ServePeering(a.peering)
	a.mux.Handle(peering.Protocol, a.peering.ServeRelayed)
	a.whileLeading(a.peering.Run)
}

func (a *Agent) peeringAddresses() (addresses []string) {
	for _, m := range a.lan.All() {
		if m.Server != nil && m.Server.PeeringAddr != "" && m.Status == model.MemberAlive {
			addresses = append(addresses, m.Server.PeeringAddr)
		}
	}
	return addresses
}

func (a *Agent) dialLeaderForPeer(ctx context.Context) (net.Conn, error) {
	addr, known := a.consensus.Leader()
	if !known {
		return nil, model.ErrNoLeader
	}
	return a.dialer.Dial(ctx, a.cfg.Datacenter, addr, peering.Protocol)
}

func (a *Agent) takesPeers() bool { return a.peering != nil && a.peering.Disabled == nil }

// shareWithPeers takes peers' connections out of those of the TLS gRPC port.
func (a *Agent) shareWithPeers(port net.Listener) net.Listener {
	if !a.takesPeers() {
		return port
	}
	ctx, cancel := context.WithCancel(context.Background())
	shared := a.peering.Share(port, a.cfg.Limits.HTTPSHandshakeTimeout, func(conn net.Conn) {
		if limit.Excess(conn) != nil {
			conn.Close()
			return
		}
		a.peering.Serve(ctx, conn)
	})
	a.onStop(func() {
		cancel()
		shared.Close()
	})
	return shared
}

// advertisePeering tells the other servers where this one takes peers' connections.
func (a *Agent) advertisePeering() {
	if !a.takesPeers() {
		return
	}
	var chosen netip.AddrPort
	for _, listener := range a.GRPC().TLS.Listeners {
		addr, err := netip.ParseAddrPort(listener.Address)
		if err != nil { // a Unix socket
			continue
		}
		if addr.Addr().IsUnspecified() {
			addr = netip.AddrPortFrom(a.cfg.WAN.Advertise.Addr(), addr.Port())
		}
		if !chosen.IsValid() || chosen.Addr().IsLoopback() {
			chosen = addr
		}
	}
	if !chosen.IsValid() {
		return
	}
	if err := a.lan.Update(func(self *model.Member) { self.Server.PeeringAddr = chosen.String() }); err != nil {
		a.logger.Warn("could not advertise this server's address for peering", "error", err)
	}
}

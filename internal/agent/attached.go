package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"muster/internal/gossip"
	"muster/internal/gossip/attach"
	"muster/internal/rpc"
	"muster/internal/server/attached"
)

// startAttached takes the place of the LAN pool on a client that does not gossip.
func (a *Agent) startAttached(lan gossip.Options) error {
	logger := a.named("attach")
	keys, err := gossip.OpenKeyring(lan.Encryption, logger)
	if err != nil {
		return err
	}
	client := attach.New(attach.Options{
		Self: lan.Self, BootSecret: a.identity.BootSecret, Keys: keys, Join: a.joinOptions(a.cfg.LAN, "lan-servers", false),
		RPCPort: a.cfg.RPC.Bind.Port(), Dial: a.dialToAttach, AsksForCertificate: a.cfg.TLS.AutoEncrypt.Request,
		SaveClusterID: lan.SaveClusterID, Services: lan.Services, Logger: logger,
	})
	a.lan, a.lanJoiner = client, client
	return nil
}

// dialToAttach connects to a server of any cluster, since the attachment has its own check,
// which knows of take-overs.
//
// Other connections use TLS or not as the server advertises. This one brings the
// advertisements, so where the settings allow both it may have to try both.
func (a *Agent) dialToAttach(ctx context.Context, addr, protocol string) (net.Conn, error) {
	advertised, known := a.advertisedTLS(a.cfg.Datacenter, addr)
	advertised.TLS = advertised.TLS || !known
	first := a.tls.Outgoing(a.cfg.Datacenter, advertised)
	advertised.TLS = !advertised.TLS
	second := a.tls.Outgoing(a.cfg.Datacenter, advertised)

	dial := func(config *tls.Config) (net.Conn, error) {
		dialer := &rpc.Dialer{
			Datacenter: a.cfg.Datacenter, Source: a.dialer.Source, ClusterID: func() string { return "" },
			TLS: func(_, _ string) *tls.Config { return config },
		}
		return dialer.Dial(ctx, a.cfg.Datacenter, addr, protocol)
	}
	conn, err := dial(first)
	if err == nil || (first == nil) == (second == nil) || foundNobody(err) {
		return conn, err
	}
	conn, secondErr := dial(second)
	if secondErr != nil {
		return nil, fmt.Errorf("%w, and then %w", err, secondErr)
	}
	return conn, nil
}

// foundNobody reports whether a dial failed before TLS could matter.
func foundNobody(err error) bool {
	failure, is := errors.AsType[*net.OpError](err)
	return is && failure.Op == "dial" || errors.Is(err, context.DeadlineExceeded)
}

func (a *Agent) makeHub() {
	a.hub = attached.New(attached.Options{
		Store: a.store, Leading: a.consensus.Leading, ReapAfter: a.cfg.LAN.ReconnectTimeout, Logger: a.named("attach"),
		Dial: func(ctx context.Context, addr, protocol string) (net.Conn, error) {
			return a.dialer.Dial(ctx, a.cfg.Datacenter, addr, protocol)
		},
		HasLeader: func() bool {
			_, known := a.consensus.Leader()
			return known
		},
	})
}

// serveAttached lets clients attach to this server. Call it from addFeatures.
func (a *Agent) serveAttached() {
	a.mux.Handle(attach.Protocol, a.hub.ServeClient)
	a.mux.Handle(attached.PeerProtocol, a.hub.ServePeer)
	if a.servesAgents() {
		a.mux.Handle(attach.FindProtocol, a.hub.ServeNewcomer)
	}
	a.server.ServeMembers(a.lanPool, a.wan, a.hub)
}

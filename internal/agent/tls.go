package agent

import (
	"context"
	"crypto/tls"
	"slices"
	"strings"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"

	"muster/internal/config"
	"muster/internal/gossip"
	"muster/internal/gossip/attach"
	"muster/internal/model"
	"muster/internal/rpc"
	"muster/internal/security/autoconfig"
	"muster/internal/security/autoencrypt"
	"muster/internal/security/tlsconf"
)

func (a *Agent) loadTLS() (err error) {
	if a.tls, err = tlsconf.New(a.tlsOptions(a.cfg)); err != nil {
		return err
	}
	a.metrics.Sample(a.sampleExpiries)
	a.background(func(ctx context.Context) {
		for ctx.Err() == nil {
			a.reviewCertificates()
			select {
			case <-time.After(24 * time.Hour):
			case <-ctx.Done():
			}
		}
	})
	return nil
}

// tlsOptions takes names from the configuration at the start, which a reload cannot change.
func (a *Agent) tlsOptions(cfg *config.Config) tlsconf.Options {
	opts := tlsconf.Options{
		Datacenter:           a.cfg.Datacenter,
		Domain:               strings.TrimSuffix(a.cfg.DNS.Domain, "."),
		Server:               a.cfg.Server,
		RPC:                  tlsconf.Port(cfg.TLS.RPC),
		HTTPS:                tlsconf.Port(cfg.TLS.HTTPS),
		VerifyServerHostname: cfg.TLS.VerifyServerHostname,
		ServerName:           cfg.TLS.ServerName,
	}
	if len(a.cfg.GRPC.TLS.Listeners) > 0 {
		opts.GRPC, opts.GRPCAutoCert = tlsconf.Port(cfg.TLS.GRPC), cfg.TLS.GRPCAutoCert
		opts.GRPCOptional = a.cfg.GRPC.TLS.Optional
	}
	return opts
}

// prepareTLS reads the files of a reload, and changes nothing until apply is called.
func (a *Agent) prepareTLS(cfg *config.Config) (apply func(), err error) {
	install, err := a.tls.Prepare(a.tlsOptions(cfg))
	return func() {
		install()
		a.reviewCertificates()
		if !a.cfg.Server {
			return
		}
		a.mux.Readmit()
		a.readvertise()
	}, err
}

// advertiseSecurity fills in what a server says in gossip of its TLS and its ACLs.
func (a *Agent) advertiseSecurity(self *model.Member) {
	self.Server.TLS, self.Server.NamedCert = a.tls.AcceptsTLS(), a.tls.HasServerName()
	self.Server.ACLMode = uint8(a.floor.Advertised())
}

func (a *Agent) readvertise() {
	if !a.cfg.Server {
		return
	}
	for _, pool := range a.pools() {
		if err := pool.Update(a.advertiseSecurity); err != nil {
			a.logger.Warn("could not advertise this server's TLS and ACL settings", "error", err)
		}
	}
}

func (a *Agent) pools() []*gossip.Pool {
	return slices.DeleteFunc([]*gossip.Pool{a.lanPool, a.wan}, func(pool *gossip.Pool) bool { return pool == nil })
}

func (a *Agent) reviewCertificates() {
	for _, problem := range a.tls.Problems(time.Now()) {
		a.logger.Warn(problem)
	}
}

func (a *Agent) sampleExpiries() {
	for _, expiry := range a.tls.Expiries() {
		labels := []metrics.Label{{Name: "source", Value: expiry.Source}, {Name: "subject", Value: expiry.Subject}}
		metrics.SetGaugeWithLabels([]string{"agent", "tls", "cert", "expiry"}, float32(time.Until(expiry.NotAfter).Seconds()), labels)
	}
}

// outgoingTLS is the Dialer's TLS.
func (a *Agent) outgoingTLS(datacenter, addr string) *tls.Config {
	advertised, _ := a.advertisedTLS(datacenter, addr)
	return a.tls.Outgoing(datacenter, advertised)
}

// advertisedTLS returns what servers say of their TLS, and whether any has the address.
func (a *Agent) advertisedTLS(datacenter, addr string) (advertised tlsconf.Advertised, known bool) {
	pool := a.lan
	if datacenter != a.cfg.Datacenter && a.wan != nil {
		pool = a.wan
	}
	servers, named := 0, 0
	for _, m := range pool.All() {
		if m.Server == nil || m.Datacenter != datacenter {
			continue
		}
		if m.RPCAddr().String() == addr {
			advertised.TLS, known = advertised.TLS || m.Server.TLS, true
		}
		if m.ClusterID != "" && m.Status != model.MemberLeft {
			servers++
			if m.Server.NamedCert {
				named++
			}
		}
	}
	// While certificates are being replaced, the majority is the side that has a leader.
	advertised.Named = 2*named > servers
	return advertised, known
}

// audiences opens protocols of the server port to more than this datacenter's servers.
var audiences = map[string]tlsconf.Audience{
	rpc.Protocol:         tlsconf.Agents,
	rpc.StreamProtocol:   tlsconf.Agents,
	autoencrypt.Protocol: tlsconf.Newcomers,
	attach.Protocol:      tlsconf.Agents,
	attach.FindProtocol:  tlsconf.Newcomers,
	autoconfig.Protocol:  tlsconf.Newcomers,
}

// admitPeer is the Mux's Admit.
func (a *Agent) admitPeer(protocol string, peer *tls.ConnectionState) error {
	return a.tls.Admit(audiences[protocol], peer, a.agentIssuers())
}

// checksTLS is the Prober's TLS.
func (a *Agent) checksTLS() *tls.Config {
	if !a.cfg.Checking.UseAgentTLS {
		return nil
	}
	return a.tls.ForChecks()
}

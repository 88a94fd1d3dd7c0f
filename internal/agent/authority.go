package agent

import (
	"context"
	"net"
	"strings"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/security/auth"
	"muster/internal/security/autoconfig"
	"muster/internal/security/autoencrypt"
	"muster/internal/security/ca"
	"muster/internal/server"
	"muster/internal/server/authority"
	"muster/internal/server/peering"
	"muster/internal/state"
)

// certificates is the agent's part in issuing and getting them.
type certificates struct {
	authority *authority.Authority // nil on a client, and with connect.enabled off
	peering   *peering.Manager     // nil on a client
	keeper    autoencrypt.Keeper   // nil without auto_config
}

func (a *Agent) serveAuthority() {
	// The protocols are served either way, so that a client hears why it gets nothing.
	a.mux.Handle(autoencrypt.Protocol, func(conn net.Conn) { autoencrypt.Serve(conn, a.server) })
	a.mux.Handle(autoconfig.Protocol, func(conn net.Conn) { autoconfig.Serve(conn, a.server) })
	if !a.cfg.CA.Enabled {
		server.Handle(a.server, op.SignLeaf, func(context.Context, *server.Call, op.LeafRequest) (op.Certificate, error) {
			return op.Certificate{}, model.ErrFailed.Errorf("Connect must be enabled in order to use this endpoint: set connect.enabled on the servers")
		})
		return
	}
	opts := authority.Options{
		Store: a.store, Proposer: a.consensus, Router: a.router, Logger: a.named("ca"),
		Files: a.cfg.CA.Config, FilesAreSet: a.cfg.CA.IsSet, ClusterID: a.cfg.CA.ClusterID,
		Datacenter: a.cfg.Datacenter, ServesAgents: a.servesAgents(),
		ReplicationToken: func() string { return a.tokens.Get(auth.ReplicationToken) },
	}
	for _, domain := range []string{a.cfg.DNS.Domain, a.cfg.DNS.AltDomain} {
		if domain != "" {
			opts.Domains = append(opts.Domains, strings.TrimSuffix(domain, "."))
		}
	}
	if a.cfg.PrimaryDatacenter != a.cfg.Datacenter {
		opts.Primary = a.cfg.PrimaryDatacenter
	}
	a.authority = authority.New(opts)
	a.whileLeading(a.authority.Run)
	a.server.ServeAuthority(a.authority)
	if a.servesAgents() {
		a.server.ServeCertificates(a.authority, a.checkProof)
	}
	a.serveIntroductions()
}

// servesAgents reports whether this server issues client agents' certificates.
func (a *Agent) servesAgents() bool {
	return a.cfg.TLS.AutoEncrypt.Allow || a.cfg.AutoConfig.Rules != nil
}

func (a *Agent) checkProof(request op.CertificateRequest) error {
	if a.cfg.TLS.AutoEncrypt.Allow {
		return autoencrypt.CheckProof(request, a.requiredGossipKeys(), a.lan.All())
	}
	return autoencrypt.RequireProof(request, a.requiredGossipKeys())
}

// requiredGossipKeys returns none while members without a key are still let in.
func (a *Agent) requiredGossipKeys() [][]byte {
	if !a.cfg.Gossip.VerifyIncoming {
		return nil
	}
	return a.lan.Keys()
}

func (a *Agent) agentIssuers() []*model.CARoot {
	if !a.servesAgents() {
		return nil
	}
	return authority.AgentIssuers(a.store.Snapshot())
}

func (a *Agent) examineAuthority() *model.CAStatus {
	if a.authority == nil || !a.consensus.Leading() {
		return nil
	}
	return new(a.authority.Status())
}

func sampleAuthority(s *state.Snapshot) {
	expires := func(what string, at time.Time) {
		metrics.SetGauge([]string{"mesh", what, "expiry"}, float32(time.Until(at).Seconds()))
	}
	if record := s.MeshCA(); record != nil {
		expires("active_root_ca", record.Roots.Active().NotAfter)
		if signer, err := ca.ParseCerts(record.Signer.Cert); err == nil {
			expires("active_signing_ca", signer[0].NotAfter)
		}
	} else if root, _ := s.ActiveCARoot(); root != nil {
		expires("active_root_ca", root.NotAfter)
	}
}

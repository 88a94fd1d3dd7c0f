package authority

import (
	"crypto/x509"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/mesh/spiffe"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/security/ca"
)

func newConsulTrust(f fixture) (op.ConsulTrust, model.CARoots) {
	consul, err := ca.NewRoot(ca.RootSpec{CommonName: "Consul CA 7", TTL: time.Hour})
	require.NoError(f.t, err)
	bridge, err := consul.CrossSign(parse(f.t, f.roots().Active().Cert))
	require.NoError(f.t, err)
	trust := op.ConsulTrust{TrustDomain: "old.consul", ChangeTrustDomain: true, Roots: []string{consul.CertPEM}, Bridge: bridge}
	return trust, model.CARoots{{Cert: consul.CertPEM}}
}

func TestConsulAcceptsServicesOfEveryDatacenterUntilTheTrustEnds(t *testing.T) {
	f := newPrimary(t)
	secondary, _ := newSecondary(f)
	secondary.keepUp()
	trust, consul := newConsulTrust(f)
	require.ErrorContains(t, secondary.TrustConsul(t.Context(), trust), "primary")
	require.NoError(t, f.TrustConsul(t.Context(), trust))

	for range 3 {
		for _, dc := range []fixture{f.keepUp(), secondary.keepUp()} {
			leaf := dc.leaf("web")
			require.True(t, accepted(t, leaf, consul))
			id, err := spiffe.ServiceOf(parse(t, leaf.PEM))
			require.NoError(t, err)
			require.Equal(t, "old.consul", id.TrustDomain)
			require.Contains(t, dc.roots().PEM(), consul.PEM())
			require.NotContains(t, model.CARoots(AgentIssuers(dc.Store.Snapshot())).PEM(), consul.PEM())
			require.False(t, accepted(t, dc.agent("node", x509.CertificateRequest{}), consul))
		}
		f.rotate()
	}

	require.NoError(t, f.TrustConsul(t.Context(), op.ConsulTrust{}))
	for _, dc := range []fixture{f.keepUp(), secondary.keepUp()} {
		require.NotContains(t, dc.roots().PEM(), consul.PEM())
		require.False(t, accepted(t, dc.leaf("web"), consul))
		require.True(t, accepted(t, dc.leaf("web"), f.roots()))
	}
}

func TestBadTrustInConsulChangesNothing(t *testing.T) {
	f := newPrimary(t)
	before := f.roots()
	other, _ := newConsulTrust(f)
	for want, spoil := range map[string]func(*op.ConsulTrust){
		"-change-trust-domain": func(q *op.ConsulTrust) { q.ChangeTrustDomain = false },
		"Invalid TrustDomain":  func(q *op.ConsulTrust) { q.TrustDomain = "a/b.consul" },
		"no certificate":       func(q *op.ConsulTrust) { q.Roots = []string{"junk"} },
		"not an authority's":   func(q *op.ConsulTrust) { q.Roots = []string{f.leaf("web").PEM} },
		"not the active root":  func(q *op.ConsulTrust) { q.Bridge = q.Roots[0] },
		"unknown authority":    func(q *op.ConsulTrust) { q.Bridge = other.Bridge },
	} {
		trust, _ := newConsulTrust(f)
		spoil(&trust)
		require.ErrorContains(t, f.TrustConsul(t.Context(), trust), want)
		require.Equal(t, before, f.roots())
	}
}

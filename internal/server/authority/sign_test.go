package authority

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/mesh/entry"
	"muster/internal/mesh/spiffe"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/state"
)

func TestServiceChoosesNoneOfItsNames(t *testing.T) {
	f := newPrimary(t)
	other := spiffe.Service{TrustDomain: f.roots().TrustDomain(), Datacenter: "dc1", Name: "db"}
	cert, err := f.SignService(t.Context(), op.LeafRequest{Service: "localhost", CSR: newCSR(t, x509.CertificateRequest{
		Subject: pkix.Name{CommonName: "server.dc1.consul"}, DNSNames: []string{"server.dc1.consul"},
		IPAddresses: []net.IP{net.IPv6loopback}, URIs: []*url.URL{other.URL()},
	})})
	require.NoError(t, err)
	leaf := parse(t, cert.PEM)
	id, err := spiffe.ServiceOf(leaf)
	require.NoError(t, err)
	require.Equal(t, "localhost", id.Name)
	require.Empty(t, leaf.Subject.String())
	require.Empty(t, leaf.DNSNames)
	require.Empty(t, leaf.IPAddresses)

	for _, name := range []string{"", "*", "..", "web/svc/db", "web,spiffe://x", "web?"} {
		_, err := f.tryLeaf(name)
		require.ErrorIs(t, err, model.ErrInvalid, name)
	}
	_, err = f.SignService(t.Context(), op.LeafRequest{Service: "web", CSR: []byte("junk")})
	require.ErrorIs(t, err, model.ErrInvalid)
}

func (f fixture) addGateway() {
	gateway, err := entry.Parse(`
		Kind = "ingress-gateway"
		Name = "edge"
		Listeners = [{ Port = 443, Protocol = "http", Services = [
			{ Name = "web", Hosts = ["Shop.example.com:443", "localhost", "10.0.0.1", "server.dc1.consul", "*.node.consul",
				"*.hosts.example.com", "*.apps.example.com"] }
		] }]`)
	require.NoError(f.t, err)
	defaults, err := entry.Parse(`Kind = "service-defaults", Name = "web", Protocol = "http"`)
	require.NoError(f.t, err)
	for _, e := range []entry.Entry{defaults, gateway} {
		record, err := entry.NewRecord(e)
		require.NoError(f.t, err)
		_, err = state.SetEntry.Submit(f.t.Context(), f.Proposer, state.EntryWrite{Record: *record})
		require.NoError(f.t, err)
	}
}

func TestGatewayGetsItsHostsButNoAgentsName(t *testing.T) {
	f := newPrimary(t)
	f.addGateway()
	cert := f.leaf("edge", "*.ingress.consul", "*.ingress.dc1.consul", "shop.example.com", "localhost", "10.0.0.1", "server.dc1.consul", "*.node.consul")
	require.Equal(t, []string{"*.ingress.consul", "*.ingress.dc1.consul", "shop.example.com"}, parse(t, cert.PEM).DNSNames)

	_, err := f.tryLeaf("edge", "bank.example.com")
	require.ErrorContains(t, err, "is not a host of")
	_, err = f.tryLeaf("web", "*.ingress.consul")
	require.ErrorContains(t, err, "no ingress-gateway entry")
}

func TestAgentCannotNameItselfAService(t *testing.T) {
	f := newPrimary(t)
	f.addGateway()
	domain := f.roots().TrustDomain()
	web := spiffe.Service{TrustDomain: domain, Datacenter: "dc1", Name: "web"}
	cert := parse(t, f.agent(web.String(), x509.CertificateRequest{
		URIs: []*url.URL{web.URL()}, EmailAddresses: []string{web.String()},
		DNSNames: []string{
			"localhost", web.String(), "web.default.dc1.internal." + domain, "web.ingress.consul", "web.virtual.consul",
			"SHOP.example.com", "a,b", "host.node.consul", "host.example.com",
		},
	}).PEM)
	require.Empty(t, cert.URIs)
	require.Empty(t, cert.EmailAddresses)
	require.NotContains(t, cert.Subject.String(), "spiffe:")
	require.Equal(t, []string{"localhost", "host.node.consul", "host.example.com"}, cert.DNSNames)

	for _, name := range []string{"server.dc1.consul", "*.dc1.consul"} {
		_, err := f.SignAgent(t.Context(), op.CertificateRequest{Node: "n", CSR: newCSR(t, x509.CertificateRequest{DNSNames: []string{name}})})
		require.ErrorContains(t, err, "could pass for a server's")
	}
	nameless := parse(t, f.agent("server.dc1.consul", x509.CertificateRequest{}).PEM)
	require.Equal(t, []string{"localhost"}, nameless.DNSNames, "or its subject would count as a host name")
}

func TestSigningIsLimited(t *testing.T) {
	f := newPrimary(t)
	f.set(object{"CSRMaxPerSecond": 0.001})
	f.leaf("web")
	_, err := f.tryLeaf("web")
	require.ErrorIs(t, err, model.ErrRateLimited)
	f.agent("node", x509.CertificateRequest{}) // services cannot keep agents out

	f.set(object{"CSRMaxPerSecond": 0, "CSRMaxConcurrent": 1})
	for range 60 {
		f.leaf("web")
	}
	require.NoError(t, f.opened.provider.limits.enter(t.Context(), "other"))
	_, err = f.tryLeaf("web")
	require.ErrorContains(t, err, "CSRMaxConcurrent")
}

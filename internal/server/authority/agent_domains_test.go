package authority

import (
	"crypto/x509"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWildcardHostNeverCoversAnAgentsName(t *testing.T) {
	f := newPrimary(t)
	names := func(asked ...string) []string {
		return parse(t, f.agent("node", x509.CertificateRequest{DNSNames: asked}).PEM).DNSNames
	}
	require.Equal(t, []string{"a.Hosts.example.com"}, names("a.Hosts.example.com"))
	f.rotate()
	f.addGateway()

	require.Equal(t, []string{"b.hosts.example.com"}, names("b.hosts.example.com", "b.apps.example.com"))
	gateway := f.leaf("edge", "*.hosts.example.com", "*.apps.example.com")
	require.Equal(t, []string{"*.apps.example.com"}, parse(t, gateway.PEM).DNSNames)

	index := f.Store.Snapshot().MeshCA()
	names("c.hosts.example.com")
	require.Same(t, index, f.Store.Snapshot().MeshCA(), "a known domain needs no write")
}

package tlsconf

import (
	"crypto/tls"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/mesh/spiffe"
	"muster/internal/model"
	"muster/internal/security/ca"
)

// The worst case: ca_file holds the mesh's root, and the certificate has a server's name too.
func TestServiceNeverPassesForAnAgentOrAServer(t *testing.T) {
	const name = "server.dc1.consul"
	root := newRoot(t)
	key, keyPEM, err := ca.NewKey()
	must(t, err)
	id := spiffe.Service{TrustDomain: "id.consul", Datacenter: "dc1", Name: "web"}
	cert, err := root.Issue(ca.LeafSpec{URI: id.URL(), DNSNames: []string{name}, TTL: time.Hour}, key.Public())
	must(t, err)
	own, theirs := port(t, root, root, name), port(t, root, nil, "")
	own.VerifyIncoming = true
	theirs.CertFile, theirs.KeyFile = file(t, cert), file(t, keyPEM)
	service := store(t, theirs, false)

	for _, verifyName := range []bool{false, true} {
		agent, err := New(Options{Datacenter: "dc1", Domain: "consul", RPC: own, HTTPS: own, GRPC: own, VerifyServerHostname: verifyName})
		must(t, err)
		_, err = handshake(t, agent.Outgoing("dc1", Advertised{}), service.Incoming())
		require.ErrorContains(t, err, "is a service's")

		peer, err := handshake(t, service.Outgoing("dc1", Advertised{}), agent.Incoming())
		must(t, err)
		for _, audience := range []Audience{Servers, Agents} {
			require.ErrorContains(t, agent.Admit(audience, peer, []*model.CARoot{{Cert: root.CertPEM}}), "is a service's")
		}
		for _, api := range []*tls.Config{agent.HTTPS(), agent.GRPC()} {
			_, err = handshake(t, service.Outgoing("dc1", Advertised{}), api)
			require.ErrorContains(t, err, "is a service's")
		}
	}
}

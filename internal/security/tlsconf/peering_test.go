package tlsconf

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/mesh/spiffe"
	"muster/internal/model"
	"muster/internal/security/ca"
)

func TestPeeringCertificateNeverPassesForAnAgentOrAService(t *testing.T) {
	root := newRoot(t)
	key, keyPEM, err := ca.NewKey()
	must(t, err)
	cert, err := root.Issue(ca.LeafSpec{URI: spiffe.Peering("id.consul", "dc1"), TTL: time.Hour}, key.Public())
	must(t, err)
	own, theirs := port(t, root, root, "server.dc1.consul"), port(t, root, nil, "")
	own.VerifyIncoming = true
	theirs.CertFile, theirs.KeyFile = file(t, cert), file(t, keyPEM)
	agent, err := New(Options{Datacenter: "dc1", Domain: "consul", RPC: own, HTTPS: own, GRPC: own})
	must(t, err)

	peer, err := handshake(t, store(t, theirs, false).Outgoing("dc1", Advertised{}), agent.Incoming())
	must(t, err)
	require.ErrorContains(t, agent.Admit(Agents, peer, []*model.CARoot{{Cert: root.CertPEM}}), "for cluster peering alone")
	_, err = spiffe.ServiceOf(peer.PeerCertificates[0])
	require.Error(t, err)
}

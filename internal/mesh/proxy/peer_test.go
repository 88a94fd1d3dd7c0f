package proxy

import (
	"crypto/tls"
	"crypto/x509"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/mesh/entry"
	"muster/internal/mesh/intention"
	"muster/internal/mesh/plan"
	"muster/internal/mesh/spiffe"
)

func identityIn(domain, service string) *url.URL {
	return spiffe.Service{TrustDomain: domain, Datacenter: "dc1", Name: service}.URL()
}

func (ca *testCA) leafIn(domain, service string) *plan.Certificate {
	return ca.sign(&x509.Certificate{URIs: []*url.URL{identityIn(domain, service)}})
}

// startPeered returns a mesh whose db is exported to east and west, and allows only east's web
// and its own.
func startPeered(t *testing.T) (m *testMesh, east, west *testCA) {
	m, east, west = startMesh(t, plan.TCP, tcpApp(t, echo)), newCA(t), newCA(t)
	m.db.edit(func(d draft) {
		d.Proxy.Peers = map[string]plan.Peer{
			"east": {TrustDomain: "east.consul", Roots: []string{east.pem}},
			"west": {TrustDomain: "west.consul", Roots: []string{west.pem}},
		}
		policy := d.Policies["db"]
		policy.Peers = []string{"east", "west"}
		policy.Rules.Intentions = append(policy.Rules.Intentions, intention.Intention{
			Destination: "db", SourceIntention: entry.SourceIntention{Name: "web", Peer: "east", Action: entry.Allow},
		})
	})
	return m, east, west
}

func TestAPeersRootVouchesOnlyForThatPeer(t *testing.T) {
	t.Parallel()
	m, east, west := startPeered(t)
	call := func(leaf *plan.Certificate) error {
		return ping(tls.Client(dial(t, m.db.address), presenting(t, leaf)))
	}
	require.NoError(t, call(m.ca.leaf("web")))
	require.NoError(t, call(east.leafIn("east.consul", "web")))
	require.Error(t, call(east.leafIn("east.consul", "jobs")), "no intention")
	require.Error(t, call(west.leafIn("west.consul", "web")), "the intentions are for other clusters' web")
	require.Error(t, call(west.leafIn("east.consul", "web")), "as another peer")
	require.Error(t, call(west.leaf("web")), "as a local service")
	require.Error(t, call(m.ca.leafIn("east.consul", "web")), "a local certificate as a peer's")
}

func TestCallsFromAPeerEndWithTheExportOrThePeering(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(draft){
		"export":                         func(d draft) { d.Policies["db"].Peers = []string{"west"} },
		"peering":                        func(d draft) { delete(d.Proxy.Peers, "east") },
		"another cluster takes the name": func(d draft) { d.Proxy.Peers["east"] = plan.Peer{TrustDomain: "other.consul"} },
	} {
		m, east, _ := startPeered(t)
		settings := presenting(t, east.leafIn("east.consul", "web"))
		conn, local := tls.Client(dial(t, m.db.address), settings), dial(t, m.web.address)
		require.NoError(t, ping(conn), name)
		require.NoError(t, ping(local), name)
		m.db.edit(end)
		requireClosed(t, conn)
		require.Error(t, ping(tls.Client(dial(t, m.db.address), settings)), name)
		require.NoError(t, ping(local), name)
	}
}

func TestCallsToAPeerOutlastItsRootsButNotThePeering(t *testing.T) {
	t.Parallel()
	m, east, _ := startPeered(t)
	answerAs := func(leaf *plan.Certificate) { m.db.edit(func(d draft) { d.Certificates["db"] = leaf }) }
	m.web.edit(func(d draft) {
		// The peer lists this cluster's root and service as its own.
		d.Proxy.Peers = map[string]plan.Peer{"east": {TrustDomain: "east.consul", Roots: []string{east.pem, m.ca.pem}}}
		secure := d.cluster.Targets[0].TLS
		secure.Peer, secure.Identities = "east", append(secure.Identities, identityIn("east.consul", "db").String())
	})
	require.Error(t, dialAndPing(m.web.address), "a local service answered for the peer")
	answerAs(newCA(t).leafIn("east.consul", "db"))
	require.Error(t, dialAndPing(m.web.address), "an unknown root")

	answerAs(east.leafIn("east.consul", "db"))
	conn := dial(t, m.web.address)
	require.NoError(t, ping(conn))
	m.web.edit(func(d draft) {
		d.Proxy.Peers["east"] = plan.Peer{TrustDomain: "east.consul", Roots: []string{newCA(t).pem}}
	})
	require.NoError(t, ping(conn))
	m.web.edit(func(d draft) { d.Proxy.Peers = nil })
	requireClosed(t, conn)
}

func TestRevocableConnectionsEndWithTheirHandler(t *testing.T) {
	t.Parallel()
	p := startProxy(t, plan.TCP, tcpApp(t, echo))
	p.edit(func(d draft) { d.handler.Revocable = true })
	conn := dial(t, p.address)
	require.NoError(t, ping(conn))
	p.edit(func(d draft) { d.handler.Match.Port = 1 })
	requireClosed(t, conn)
}

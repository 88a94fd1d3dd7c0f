package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"
	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

// startPeerable starts a cluster whose servers have TLS gRPC ports.
func startPeerable(t *testing.T, clients int) *harness.Cluster {
	c := harness.NewCluster(t, 1, clients)
	c.Servers[0].ServeGRPC()
	return c.Start()
}

// peerClusters peers two clusters, and waits until both are active. Each name is what that side calls the other.
func peerClusters(t *testing.T, dialled, dialler *harness.Agent, nameAtDialled, nameAtDialler string, tokenFlags ...string) (token string) {
	t.Helper()
	token = dialled.MustRun(append([]string{"peering", "generate-token", "-name", nameAtDialled}, tokenFlags...)...)
	dialler.MustRun("peering", "establish", "-name", nameAtDialler, "-peering-token", token)
	awaitPeering(t, dialled, nameAtDialled, api.PeeringStateActive)
	awaitPeering(t, dialler, nameAtDialler, api.PeeringStateActive)
	return token
}

// awaitPeering waits for a state, or with none for the peering to be gone.
func awaitPeering(t *testing.T, a *harness.Agent, name string, want api.PeeringState) {
	t.Helper()
	testutil.Eventually(t, func() error {
		p, _, err := a.Client().Peerings().Read(t.Context(), name, nil)
		if err == nil && (p == nil && want != "" || p != nil && p.State != want) {
			return fmt.Errorf("peering %s is %+v, want %q", name, p, want)
		}
		return err
	})
}

// putOnNode registers an instance with private details, on an external node that has the service's name.
func putOnNode(t *testing.T, a *harness.Agent, service, address, status string) {
	t.Helper()
	_, err := a.Client().Catalog().Register(&api.CatalogRegistration{
		Node: service + "-node", Address: address, NodeMeta: map[string]string{"rack": "private-rack"},
		Service: &api.AgentService{Service: service, Port: 80, Tags: []string{"v1"}, Meta: map[string]string{"at": address}},
		Check:   &api.AgentCheck{CheckID: "private-check", ServiceID: service, Status: status, Output: "private-output"},
	}, nil)
	must(t, err)
}

func exportOnly(t *testing.T, a *harness.Agent, peer string, services ...string) {
	t.Helper()
	exports := &api.ExportedServicesConfigEntry{Name: "default"}
	for _, name := range services {
		exports.Services = append(exports.Services, api.ExportedService{Name: name, Consumers: []api.ServiceConsumer{{Peer: peer}}})
	}
	_, _, err := a.Client().ConfigEntries().Set(exports, nil)
	must(t, err)
}

// awaitResolved waits until a name has exactly these addresses.
func awaitResolved(t *testing.T, a *harness.Agent, name string, want ...string) {
	t.Helper()
	testutil.Eventually(t, func() error {
		reply, err := a.Lookup(name, dns.TypeA)
		if err != nil {
			return err
		}
		var got []string
		for _, record := range reply.Answer {
			got = append(got, dns.Field(record, 1))
		}
		if slices.Sort(got); !slices.Equal(got, want) || reply.Rcode == dns.RcodeServerFailure {
			return fmt.Errorf("%s is %v (%s), want %v", name, got, dns.RcodeToString[reply.Rcode], want)
		}
		return nil
	})
}

func getFromAgent(t *testing.T, a *harness.Agent, path string) (body string, status int, header http.Header) {
	t.Helper()
	response, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d%s", a.Ports.HTTP, path))
	must(t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	must(t, err)
	return string(data), response.StatusCode, response.Header
}

// putPeering fills the tables of peering, for the upgrade test. The cluster dials, so it needs no gRPC port.
func putPeering(t *testing.T, a *harness.Agent) {
	other := startPeerable(t, 0).Servers[0]
	putOnNode(t, other, "shared", "192.0.2.7", api.HealthPassing)
	must(t, other.Client().Agent().ServiceRegister(&api.AgentServiceRegistration{Name: "shared", Port: 81, Connect: &api.AgentServiceConnect{Native: true}}))
	exportOnly(t, other, "upgraded", "shared")
	peerClusters(t, other, a, "upgraded", "other")

	// A peer that misses a deletion leaves a record too.
	gone := startPeerable(t, 0).Servers[0]
	peerClusters(t, gone, a, "upgraded", "gone")
	gone.Kill()
	a.MustRun("peering", "delete", "-name", "gone")
	awaitPeering(t, a, "gone", "")
}

// Both clusters have the same names for their datacenter, servers, nodes and services.
func TestPeersShareWhatIsExported(t *testing.T) {
	t.Parallel()
	east, westCluster := startPeerable(t, 0).Servers[0], startPeerable(t, 1)
	west := westCluster.Clients[0]
	putOnNode(t, east, "web", "192.0.2.1", api.HealthPassing)
	putOnNode(t, east, "db", "192.0.2.2", api.HealthPassing)
	putOnNode(t, west, "web", "198.51.100.1", api.HealthPassing)
	east.MustRun("services", "export", "-name", "web", "-consumer-peers", "west")
	west.MustRun("services", "export", "-name", "*", "-consumer-peers", "east")
	token := peerClusters(t, east, west, "west", "east")

	t.Run("in both directions, apart from the local catalog", func(t *testing.T) {
		awaitResolved(t, west, "web.service.east.peer.consul.", "192.0.2.1")
		awaitResolved(t, west, "v1.web.service.east.peer.consul.", "192.0.2.1")
		awaitResolved(t, west, "web-node.node.east.peer.consul.", "192.0.2.1")
		awaitResolved(t, east, "web.service.west.peer.consul.", "198.51.100.1")
		awaitResolved(t, west, "web.service.consul.", "198.51.100.1")
		for _, name := range []string{"db.service.east.peer.consul.", "v2.web.service.east.peer.consul.", "web.service.north.peer.consul."} {
			awaitResolved(t, west, name)
		}
		awaitResolved(t, east, "consul.service.west.peer.consul.")
		srv, err := west.Lookup("_web._tcp.service.east.peer.consul.", dns.TypeSRV)
		must(t, err)
		require.Equal(t, "c0000201.addr.dc1.consul.", srv.Answer[0].(*dns.SRV).Target, "a local node has the name of the peer's")
		above, err := west.Lookup("east.peer.consul.", dns.TypeA)
		must(t, err)
		require.Equal(t, dns.RcodeSuccess, above.Rcode)

		for _, path := range []string{
			"health/service/web", "health/checks/web", "health/node/web-node", "health/state/passing",
			"catalog/service/web", "catalog/nodes", "catalog/node/web-node", "catalog/node-services/web-node",
		} {
			local, _, _ := getFromAgent(t, west, "/v1/"+path)
			require.NotContains(t, local, "192.0.2.", path)
			imported, _, header := getFromAgent(t, west, "/v1/"+path+"?peer=east")
			require.Contains(t, imported, `"Node":"web-node"`, path)
			require.Contains(t, imported, `"PeerName":"east"`, path)
			require.NotRegexp(t, `private|198\.51|db-node`, imported, path)
			require.Equal(t, "0", header.Get("X-Muster-Peer-Age"), path)
		}
		names, _, err := west.Client().Catalog().Services(&api.QueryOptions{Peer: "east"})
		must(t, err)
		require.Equal(t, map[string][]string{"web": {"v1"}}, names)
		_, status, _ := getFromAgent(t, west, "/v1/kv/key?peer=east")
		require.Equal(t, http.StatusBadRequest, status)
		require.Regexp(t, `web +east`, west.MustRun("services", "exported-services"))
		require.Regexp(t, `east +ACTIVE +1 +1`, west.MustRun("peering", "list"))
		require.Regexp(t, `Last Heartbeat: +2`, west.MustRun("peering", "read", "-name", "east"))
	})

	t.Run("filters, caching and blocking", func(t *testing.T) {
		health := west.Client().Health()
		for filter, want := range map[string]int{`Service.Meta.at == "192.0.2.1" and Node.PeerName == east`: 1, `Service.Port == 81`: 0} {
			found, _, err := health.Service("web", "", true, &api.QueryOptions{Peer: "east", Filter: filter})
			must(t, err)
			require.Len(t, found, want, filter)
		}
		cached := &api.QueryOptions{Peer: "east", UseCache: true}
		_, _, err := health.Service("web", "", true, cached)
		must(t, err)
		_, meta, err := health.Service("web", "", true, cached)
		must(t, err)
		require.True(t, meta.CacheHit)
		_, timedOut, err := health.Service("web", "", true, &api.QueryOptions{Peer: "east", WaitIndex: meta.LastIndex, WaitTime: 50 * time.Millisecond})
		must(t, err)
		require.Equal(t, meta.LastIndex, timedOut.LastIndex)
		putOnNode(t, east, "web", "192.0.2.1", api.HealthCritical)
		found, _, err := health.Service("web", "", true, &api.QueryOptions{Peer: "east", WaitIndex: meta.LastIndex})
		must(t, err)
		require.Empty(t, found)
		awaitResolved(t, west, "web.service.east.peer.consul.")
		putOnNode(t, east, "web", "192.0.2.1", api.HealthPassing)
	})

	t.Run("a prepared query fails over to the peer", func(t *testing.T) {
		_, _, err := west.Client().PreparedQuery().Create(&api.PreparedQueryDefinition{Name: "near", Service: api.ServiceQuery{
			Service: "web", Failover: api.QueryFailoverOptions{Targets: []api.QueryFailoverTarget{{Peer: "north"}, {Peer: "east"}}},
		}}, nil)
		must(t, err)
		awaitResolved(t, west, "near.query.consul.", "198.51.100.1")
		putOnNode(t, west, "web", "198.51.100.1", api.HealthCritical)
		awaitResolved(t, west, "near.query.consul.", "192.0.2.1")
		result, _, err := west.Client().PreparedQuery().Execute("near", nil)
		must(t, err)
		require.Equal(t, "east", result.Nodes[0].Service.PeerName)
		require.Equal(t, 2, result.Failovers)
	})

	t.Run("a peer's address cannot lead to a local service", func(t *testing.T) {
		putOnNode(t, west, "vault", "198.51.100.9", api.HealthPassing)
		putOnNode(t, east, "web", "Vault.service.consul", api.HealthPassing)
		awaitResolved(t, west, "web.service.east.peer.consul.")
		putOnNode(t, east, "web", "192.0.2.1", api.HealthPassing)
	})

	t.Run("tokens that are refused", func(t *testing.T) {
		expectRun(t, west, 1, "has been used", "peering", "establish", "-name", "again", "-peering-token", token)
		expectRun(t, east, 1, "cannot peer with itself", "peering", "establish", "-name", "self", "-peering-token", token)
		expectRun(t, west, 1, "cut short", "peering", "establish", "-name", "again", "-peering-token", token[:101])
		consuls, _ := json.Marshal(map[string]any{"ServerAddresses": []string{"127.0.0.1:1"}, "PeerID": "id", "EstablishmentSecret": "secret"})
		expectRun(t, west, 1, "peers only with Muster", "peering", "establish", "-name", "again", "-peering-token", base64.StdEncoding.EncodeToString(consuls))
		expectRun(t, east, 1, "lower-case", "peering", "generate-token", "-name", "West")
		awaitPeering(t, west, "again", "")
	})

	t.Run("a new token, wrapped by mail, takes over", func(t *testing.T) {
		next := strings.TrimSpace(east.MustRun("peering", "generate-token", "-name", "west"))
		west.MustRun("peering", "establish", "-name", "east", "-peering-token", next[:76]+"\r\n"+next[76:]+"\r\n")
		exportOnly(t, east, "west", "db")
		awaitResolved(t, west, "db.service.east.peer.consul.", "192.0.2.2")
		awaitResolved(t, west, "web.service.east.peer.consul.")
	})

	t.Run("a deletion on either side ends it on both", func(t *testing.T) {
		west.MustRun("peering", "delete", "-name", "east")
		awaitPeering(t, east, "west", api.PeeringStateTerminated)
		awaitPeering(t, west, "east", "")
		awaitResolved(t, west, "db.service.east.peer.consul.")
		awaitResolved(t, east, "vault.service.west.peer.consul.")

		peerClusters(t, east, west, "west", "east")
		awaitResolved(t, west, "db.service.east.peer.consul.", "192.0.2.2")
		east.MustRun("peering", "delete", "-name", "west")
		awaitPeering(t, west, "east", api.PeeringStateTerminated)
		awaitResolved(t, west, "db.service.east.peer.consul.")
		require.Contains(t, west.Run("doctor").Stdout, "The peer east has deleted the peering")
	})
}

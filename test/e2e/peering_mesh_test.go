package e2e

import (
	"bufio"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"
	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

// A wanLink stands for the network in front of a mesh gateway, and can be cut.
type wanLink struct {
	address string

	mu  sync.Mutex
	up  context.Context
	cut context.CancelFunc
}

func (l *wanLink) mend() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.up, l.cut = context.WithCancel(context.Background())
}

func (l *wanLink) carry(outside net.Conn, port int) {
	defer outside.Close()
	l.mu.Lock()
	up := l.up
	l.mu.Unlock()
	inside, err := new(net.Dialer).DialContext(up, "tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return
	}
	defer context.AfterFunc(up, func() { inside.Close() })()
	go func() {
		_, _ = io.Copy(inside, outside)
		inside.Close()
	}()
	_, _ = io.Copy(outside, inside)
}

// runGatewayBehindLink starts a mesh gateway whose WAN address is the link's.
func (s gatewaySite) runGatewayBehindLink() *wanLink {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(s.t, err)
	s.t.Cleanup(func() { listener.Close() })
	link, port := &wanLink{address: listener.Addr().String()}, s.port()
	link.mend()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go link.carry(conn, port)
		}
	}()
	require.NoError(s.t, s.Client().Agent().ServiceRegister(&api.AgentServiceRegistration{
		Kind: api.ServiceKindMeshGateway, Name: "gate", Address: "127.0.0.1", Port: port,
		TaggedAddresses: map[string]api.ServiceAddress{"wan": {Address: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port}},
	}))
	s.runProxy(s.token("gate"), "-gateway", "mesh", "-service", "gate")
	return link
}

// holdOpen returns a connection through an upstream that has carried one request.
func holdOpen(t *testing.T, port int) (conn net.Conn, again func() error) {
	conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	answers := bufio.NewReader(conn)
	again = func() error {
		_ = conn.SetDeadline(time.Now().Add(testutil.Patience))
		fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: any\r\n\r\n")
		response, err := http.ReadResponse(answers, nil)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		_, err = io.Copy(io.Discard, response.Body)
		return err
	}
	require.NoError(t, again())
	return conn, again
}

func requireEnds(t *testing.T, conn net.Conn) {
	t.Helper()
	require.NoError(t, conn.SetDeadline(time.Now().Add(testutil.Patience)))
	_, err := io.Copy(io.Discard, conn)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
}

// callWhile opens one connection after another to an upstream while change runs. None may fail.
func callWhile(t *testing.T, port int, change func()) {
	var stop atomic.Bool
	defer stop.Store(true)
	failure := make(chan error, 1)
	go func() {
		defer close(failure)
		client := &http.Client{Timeout: testutil.Patience, Transport: &http.Transport{DisableKeepAlives: true}}
		for !stop.Load() {
			response, err := client.Get(fmt.Sprint("http://127.0.0.1:", port))
			if err != nil {
				failure <- err
				return
			}
			response.Body.Close()
			time.Sleep(20 * time.Millisecond)
		}
	}()
	change()
	stop.Store(true)
	require.NoError(t, <-failure)
}

func virtualIPOf(t *testing.T, a *harness.Agent, name string) (address string) {
	testutil.Eventually(t, func() error {
		reply, err := a.Lookup(name, dns.TypeA)
		if err != nil || len(reply.Answer) != 1 {
			return fmt.Errorf("%s: %v: %w", name, reply, err)
		}
		address = dns.Field(reply.Answer[0], 1)
		return nil
	})
	return address
}

// peeringPageEntries returns the entries in the manual's page on the mesh between peers, by kind.
func peeringPageEntries(t *testing.T) map[string]string {
	entries := map[string]string{}
	for _, block := range regexp.MustCompile("(?s)```hcl entry\n *(Kind = \"([a-z-]+)\".*?)```").FindAllStringSubmatch(contentOf(t, "../../docs/peering-mesh.md"), -1) {
		entries[block[2]] = block[1]
	}
	return entries
}

// Two clusters with the same datacenter and service names share only their gateways' WAN ports.
func TestMeshTrafficBetweenPeers(t *testing.T) {
	t.Parallel()
	const refused = "error: .*(EOF|reset)"
	page := peeringPageEntries(t)
	west := gatewaySite{startPeerable(t, 0).Servers[0], t}
	closed := closedCluster(t, 1, 0, withTokens(harness.Config{"initial_management": rootToken, "agent": rootToken}))
	closed.Servers[0].ServeGRPC()
	east := gatewaySite{closed.Start().Servers[0], t}

	west.write(page["mesh"], page["service-resolver"])
	east.write(page["mesh"], `Kind = "service-defaults" Name = "orders" Protocol = "http"`)
	links := []*wanLink{west.runGatewayBehindLink(), east.runGatewayBehindLink()}
	direct, failover, orders, back, home, query := west.port(), west.port(), west.port(), west.port(), west.port(), west.port()
	west.runService("web",
		api.Upstream{DestinationName: "db", DestinationPeer: "east", LocalBindPort: direct},
		api.Upstream{DestinationName: "db", LocalBindPort: failover, MeshGateway: api.MeshGatewayConfig{Mode: "local"}},
		api.Upstream{DestinationName: "any-db", DestinationType: api.UpstreamDestTypePreparedQuery, LocalBindPort: query},
		api.Upstream{DestinationName: "orders", DestinationPeer: "east", LocalBindPort: orders})
	west.runService("db@west")
	east.runService("web",
		api.Upstream{DestinationName: "db", DestinationPeer: "west", LocalBindPort: back},
		api.Upstream{DestinationName: "db", LocalBindPort: home})
	east.runService("db@east")
	east.runService("orders")
	east.intend("web", "db", "allow")
	awaitThrough(t, home, "", "http://db/", "200 db@east ")
	awaitThrough(t, failover, "", "http://db/", "200 db@west ")

	token, err := base64.StdEncoding.DecodeString(peerClusters(t, east.Agent, west.Agent, "west", "east"))
	require.NoError(t, err)
	require.Contains(t, string(token), `["`+links[1].address+`"]`, "the token names the gateway alone")

	// It takes both an export and an intention that names the peer.
	awaitThrough(t, direct, "", "http://db/", refused)
	expectRun(t, west.Agent, 1, "exports no service db", "connect", "explain", "web", "peer:east/db")
	east.write(page["exported-services"])
	imported := virtualIPOf(t, west.Agent, "db.virtual.east.consul")
	require.Equal(t, imported, virtualIPOf(t, west.Agent, "db.virtual.east.peer.consul"))
	require.NotEqual(t, imported, virtualIPOf(t, west.Agent, "db.virtual.consul"))
	awaitThrough(t, orders, "", "http://orders/", "403")
	awaitThrough(t, direct, "", "http://db/", refused)
	expectRun(t, east.Agent, 1, "No intention covers peer:west/web", "connect", "explain", "peer:west/web", "db")
	east.write(page["service-intentions"], `Kind = "service-intentions" Name = "orders"
		Sources = [{ Name = "*", Peer = "west", Permissions = [{ Action = "allow", HTTP { PathPrefix = "/open" } }] }]`)
	awaitThrough(t, direct, "", "http://db/", "200 db@east ")
	awaitThrough(t, home, "", "http://db/", refused)
	awaitThrough(t, orders, "", "http://orders/open", "200 orders ")
	awaitThrough(t, orders, "", "http://orders/admin", "403")
	expectRun(t, east.Agent, 0, "Allowed", "connect", "explain", "peer:west/web", "db")

	// The dialled side calls too. Under a default of allow, the export alone decides.
	awaitThrough(t, back, "", "http://db/", refused)
	exportOnly(t, west.Agent, "east", "*")
	awaitThrough(t, back, "", "http://db/", "200 db@west ")

	_, _, err = west.Client().PreparedQuery().Create(&api.PreparedQueryDefinition{Name: "any-db", Service: api.ServiceQuery{
		Service: "db", Failover: api.QueryFailoverOptions{Targets: []api.QueryFailoverTarget{{Peer: "east"}}},
	}}, nil)
	require.NoError(t, err)
	require.NoError(t, west.Client().Agent().EnableServiceMaintenance("dbwest", ""))
	awaitThrough(t, failover, "", "http://db/", "200 db@east ")
	awaitThrough(t, query, "", "http://db/", "200 db@east ")

	for _, link := range links {
		link.cut()
	}
	awaitPeering(t, west.Agent, "east", api.PeeringStateFailing)
	awaitThrough(t, failover, "", "http://db/", refused)
	require.NoError(t, west.Client().Agent().DisableServiceMaintenance("dbwest"))
	awaitThrough(t, failover, "", "http://db/", "200 db@west ")
	for _, link := range links {
		link.mend()
	}
	awaitThrough(t, direct, "", "http://db/", "200 db@east ")
	awaitPeering(t, west.Agent, "east", api.PeeringStateActive)

	held, again := holdOpen(t, direct)
	callWhile(t, direct, func() {
		for name, site := range map[string]gatewaySite{"db": east, "web": west} {
			before := awaitLeaf(t, site.Agent, name, 0)
			changeMeshRoot(t, site.Agent)
			awaitLeaf(t, site.Agent, name, before.ModifyIndex)
		}
	})
	require.NoError(t, again())
	awaitThrough(t, direct, "", "http://db/", "200 db@east ")

	exportOnly(t, east.Agent, "west", "orders")
	requireEnds(t, held)
	awaitResolved(t, west.Agent, "db.virtual.east.consul")
	awaitThrough(t, orders, "", "http://orders/open", "200 orders ")

	held, _ = holdOpen(t, back)
	east.MustRun("peering", "delete", "-name", "west")
	requireEnds(t, held)
	awaitThrough(t, back, "", "http://db/", refused)
	awaitThrough(t, orders, "", "http://orders/open", "(503|error)")
}

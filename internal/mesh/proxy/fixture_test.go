package proxy

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/internal/mesh/entry"
	"muster/internal/mesh/intention"
	"muster/internal/mesh/plan"
)

// A testProxy has one listener, "main", whose one route leads to the cluster "up".
type testProxy struct {
	*Proxy
	t           testing.TB
	address     string
	plan        *plan.Plan
	log, stdout syncBuffer
}

// A draft is the next plan, with the parts that tests change most at hand.
type draft struct {
	*plan.Plan
	listener *plan.Listener
	handler  *plan.Handler
	route    *plan.Route
	cluster  *plan.Cluster
}

// startProxy starts an outbound proxy that leads, without TLS, to the addresses.
func startProxy(t testing.TB, protocol plan.Protocol, addresses ...string) *testProxy {
	p := &testProxy{t: t, address: freeAddress(t)}
	p.Proxy = New(Options{Logger: slog.New(slog.NewTextHandler(&p.log, nil)), Stdout: &p.stdout})
	t.Cleanup(func() {
		p.Close()
		require.NotContains(t, p.log.String(), "Internal error")
		if t.Failed() {
			t.Log(p.log.String())
		}
	})
	p.plan = &plan.Plan{
		Proxy: plan.Proxy{Kind: plan.Sidecar, Service: "web", TrustDomain: trustDomain},
		Listeners: map[string]*plan.Listener{"main": {
			Role: plan.Outbound, Network: "tcp", Address: p.address,
			Handlers: []plan.Handler{{Service: "db", Protocol: protocol, Hosts: routesTo("up")}},
		}},
		Clusters:  map[string]*plan.Cluster{"up": clusterOf("up", protocol)},
		Endpoints: map[string][]plan.Endpoint{"up": endpointsAt(addresses...)},
	}
	require.NoError(t, p.Apply(p.plan))
	return p
}

// edit applies a changed plan as the agent's stream would: what is the same keeps its pointer.
func (p *testProxy) edit(change func(draft)) {
	text, err := json.Marshal(p.plan)
	require.NoError(p.t, err)
	var next plan.Plan
	require.NoError(p.t, json.Unmarshal(text, &next))
	d := draft{Plan: &next, listener: next.Listeners["main"], cluster: next.Clusters["up"]}
	d.handler = &d.listener.Handlers[0]
	d.route = &d.handler.Hosts[0].Routes[0]
	change(d)
	p.plan = plan.Diff(p.plan, &next).Apply(p.plan)
	require.NoError(p.t, p.Apply(p.plan))
}

func (d draft) addCluster(name string, addresses ...string) {
	d.Clusters[name], d.Endpoints[name] = clusterOf(name, d.handler.Protocol), endpointsAt(addresses...)
}

func routesTo(cluster string) []plan.VirtualHost {
	return []plan.VirtualHost{{Domains: []string{"*"}, Routes: []plan.Route{{Splits: splitTo(cluster)}}}}
}

func splitTo(cluster string) []plan.Split { return []plan.Split{{Weight: 1, Cluster: cluster}} }

func clusterOf(endpoints string, protocol plan.Protocol) *plan.Cluster {
	return &plan.Cluster{Service: "db", Protocol: protocol, ConnectTimeout: testutil.Patience, Targets: []plan.Target{{Endpoints: endpoints}}}
}

func endpointsAt(addresses ...string) (endpoints []plan.Endpoint) {
	for _, address := range addresses {
		endpoints = append(endpoints, plan.Endpoint{Network: "tcp", Address: address, Weight: 1})
	}
	return endpoints
}

func freeAddress(t testing.TB) string { return fmt.Sprintf("127.0.0.1:%d", testutil.ReservePorts(t)) }

// A testMesh is the sidecar of web, which may call db, and that of db.
type testMesh struct {
	ca      *testCA
	web, db *testProxy
}

func startMesh(t testing.TB, protocol plan.Protocol, application string) *testMesh {
	m := &testMesh{ca: newCA(t), db: startProxy(t, protocol, application)}
	m.db.edit(func(d draft) {
		d.Proxy.Service, d.Proxy.Roots = "db", []string{m.ca.pem}
		d.Certificates = map[string]*plan.Certificate{"db": m.ca.leaf("db")}
		d.listener.Role = plan.Inbound
		d.handler.TLS, d.handler.Policy = &plan.ServerTLS{Certificates: []string{"db"}, Mutual: true}, "db"
	})
	m.intend(entry.SourceIntention{Action: entry.Allow})
	m.web = startProxy(t, protocol, m.db.address)
	m.web.edit(func(d draft) {
		d.Proxy.Roots = []string{m.ca.pem}
		d.Certificates = map[string]*plan.Certificate{"web": m.ca.leaf("web")}
		d.cluster.Targets[0].TLS = &plan.ClientTLS{SNI: "db.internal", Certificate: "web", Identities: []string{identity("db").String()}}
	})
	return m
}

// intend sets the one intention from web to db.
func (m *testMesh) intend(source entry.SourceIntention) {
	source.Name = "web"
	m.db.edit(func(d draft) {
		rules := intention.Rules{Intentions: []intention.Intention{{SourceIntention: source, Destination: "db"}}}
		d.Policies = map[string]*plan.Policy{"db": {Rules: rules}}
	})
}

// denyPrefix allows every request but those under a path.
func (m *testMesh) denyPrefix(prefix string) {
	m.intend(entry.SourceIntention{Permissions: []*entry.IntentionPermission{
		{Action: entry.Deny, HTTP: &entry.IntentionHTTPPermission{PathPrefix: prefix}},
		{Action: entry.Allow, HTTP: &entry.IntentionHTTPPermission{PathPrefix: "/"}},
	}})
}

// httpApp serves both versions of HTTP.
func httpApp(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(func() { server.Config.Close() })
	return server.Listener.Addr().String()
}

// named answers with its name.
func named(t testing.TB, name string) string {
	return httpApp(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, name) })
}

// mirror answers with the request's target, and has its headers in the response under "Got-".
func mirror(w http.ResponseWriter, r *http.Request) {
	for name, values := range r.Header {
		w.Header()["Got-"+name] = values
	}
	w.Header().Set("Got-Host", r.Host)
	body, _ := io.ReadAll(r.Body)
	_, _ = io.WriteString(w, r.RequestURI+string(body))
}

func tcpApp(t testing.TB, serve func(net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

func echo(conn net.Conn) { _, _ = io.Copy(conn, conn) }

func dial(t testing.TB, address string) *net.TCPConn {
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(testutil.Patience)))
	return conn.(*net.TCPConn)
}

// ping reports whether a word comes back.
func ping(conn net.Conn) error {
	if _, err := io.WriteString(conn, "ping"); err != nil {
		return err
	}
	_, err := io.ReadFull(conn, make([]byte, 4))
	return err
}

// requireClosed fails unless the other side ends the connection.
func requireClosed(t testing.TB, conn io.Reader) {
	t.Helper()
	_, err := io.Copy(io.Discard, conn)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
}

func newClient(t testing.TB, protocol plan.Protocol) *http.Client {
	transport := &http.Transport{Protocols: new(http.Protocols), DisableCompression: true}
	transport.Protocols.SetHTTP1(!wantsHTTP2(protocol))
	transport.Protocols.SetUnencryptedHTTP2(wantsHTTP2(protocol))
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: testutil.Patience}
}

// A reply is a response that has been read whole.
type reply struct {
	*http.Response
	body string
}

func (r reply) cause() string {
	cause, _, _ := strings.Cut(r.Header.Get(errorHeader), ":")
	return cause
}

func readReply(t testing.TB, response *http.Response, err error) reply {
	t.Helper()
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return reply{response, string(body)}
}

// send writes bytes as they are on a new connection, and reads one response.
func (p *testProxy) send(request string) reply {
	p.t.Helper()
	conn := dial(p.t, p.address)
	defer conn.Close()
	_, _ = io.WriteString(conn, request)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	return readReply(p.t, response, err)
}

func (p *testProxy) get(target string, headers ...string) reply {
	p.t.Helper()
	return p.send("GET " + target + " HTTP/1.1\r\n" + strings.Join(append(headers, "Host: db"), "\r\n") + "\r\n\r\n")
}

func (p *testProxy) post(client *http.Client, body io.Reader) reply {
	p.t.Helper()
	response, err := client.Post("http://"+p.address, "text/plain", body)
	return readReply(p.t, response, err)
}

// tally counts the bodies of many responses.
func (p *testProxy) tally(requests int) map[string]int {
	counts := map[string]int{}
	client := newClient(p.t, plan.HTTP)
	for range requests {
		counts[p.post(client, nil).body]++
	}
	return counts
}

type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

// awaitText waits until a text that grows holds a part.
func awaitText(t testing.TB, text func() string, part string) {
	t.Helper()
	testutil.Eventually(t, func() error {
		if got := text(); !strings.Contains(got, part) {
			return fmt.Errorf("no %q in:\n%s", part, got)
		}
		return nil
	})
}

// eachVersion runs a test for each version of HTTP at the client, and behind the proxy.
func eachVersion(t *testing.T, test func(t *testing.T, client *http.Client, protocol plan.Protocol)) {
	for _, caller := range []plan.Protocol{plan.HTTP, plan.HTTP2} {
		for _, upstream := range []plan.Protocol{plan.HTTP, plan.HTTP2} {
			t.Run(fmt.Sprintf("%s to %s", caller, upstream), func(t *testing.T) {
				t.Parallel()
				test(t, newClient(t, caller), upstream)
			})
		}
	}
}

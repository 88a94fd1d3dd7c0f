package proxy

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/mesh/entry"
	"muster/internal/mesh/plan"
)

func TestOnlyServicesOfTheMeshGetIn(t *testing.T) {
	t.Parallel()
	m := startMesh(t, plan.TCP, tcpApp(t, echo))
	m.db.edit(func(d draft) { d.Policies["db"].Rules.DefaultAllow = true })
	call := func(c *plan.Certificate) error { return ping(tls.Client(dial(t, m.db.address), presenting(t, c))) }
	web, elsewhere := identity("web").URL(), identity("web")
	elsewhere.TrustDomain = "99999999-2222-3333-4444-555555555555.consul"

	require.NoError(t, call(m.ca.leaf("anyone")))
	for name, c := range map[string]*plan.Certificate{
		"none":                 nil,
		"another authority":    newCA(t).leaf("web"),
		"an agent":             m.ca.sign(&x509.Certificate{DNSNames: []string{"server.dc1.consul"}}),
		"another trust domain": m.ca.sign(&x509.Certificate{URIs: []*url.URL{elsewhere.URL()}}),
		"two identities":       m.ca.sign(&x509.Certificate{URIs: []*url.URL{web, web}}),
		"expired":              m.ca.sign(&x509.Certificate{URIs: []*url.URL{web}, NotAfter: time.Now().Add(-time.Minute)}),
	} {
		require.Error(t, call(c), name)
	}
}

func TestUpstreamMustBeTheServiceThatWasMeant(t *testing.T) {
	t.Parallel()
	m := startMesh(t, plan.HTTP, named(t, "db"))
	for impostor, want := range map[*plan.Certificate]string{
		m.ca.leaf("DB"):     "the peer is " + identity("DB").String(),
		newCA(t).leaf("db"): "unknown authority",
	} {
		m.db.edit(func(d draft) { d.Certificates["db"] = impostor })
		got := m.web.get("/")
		require.Equal(t, "connect-failed", got.cause())
		require.Contains(t, got.body, want)
	}
}

func TestProxyFailsClosed(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(draft){
		"certificate": func(d draft) { d.Certificates = nil },
		"roots":       func(d draft) { d.Proxy.Roots = nil },
		"intentions":  func(d draft) { d.Policies = nil },
	} {
		m := startMesh(t, plan.TCP, tcpApp(t, echo))
		require.NoError(t, dialAndPing(m.web.address), name)
		m.db.edit(lose)
		require.Error(t, dialAndPing(m.web.address), name)
	}
}

func TestNewRootsAndPlansDropNoConnection(t *testing.T) {
	t.Parallel()
	m := startMesh(t, plan.TCP, tcpApp(t, echo))
	open := dial(t, m.web.address)
	require.NoError(t, ping(open))

	next := newCA(t)
	for _, p := range []*testProxy{m.web, m.db} {
		p.edit(func(d draft) {
			d.Proxy.Roots, d.Certificates[d.Proxy.Service] = []string{next.pem}, next.leaf(d.Proxy.Service)
			d.handler.IdleTimeout, d.cluster.Balancer.Policy = time.Hour, "random"
		})
	}
	m.intend(entry.SourceIntention{Action: entry.Allow, Description: "changed"})
	require.NoError(t, dialAndPing(m.web.address))
	m.web.edit(func(d draft) { d.Listeners, d.Clusters = nil, nil })
	require.NoError(t, ping(open))
	require.Error(t, dialAndPing(m.web.address))
}

func TestALPNIsWhatTheApplicationSpeaks(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		protocol plan.Protocol
		offered  []string
		want     string
	}{
		{plan.TCP, []string{"h2", "http/1.1"}, ""},
		{plan.HTTP, []string{"h2", "http/1.1"}, "http/1.1"},
		{plan.HTTP, []string{"h2"}, ""}, // Consul's proxy
		{plan.GRPC, []string{"http/1.1", "h2"}, "h2"},
	} {
		m := startMesh(t, c.protocol, tcpApp(t, echo))
		conn := tls.Client(dial(t, m.db.address), presenting(t, m.ca.leaf("web"), c.offered...))
		require.NoError(t, conn.Handshake())
		require.Equal(t, c.want, conn.ConnectionState().NegotiatedProtocol, c)
	}
}

func TestSilentCallerIsDroppedBeforeItsHandshake(t *testing.T) {
	t.Parallel()
	m := startMesh(t, plan.TCP, tcpApp(t, echo))
	m.db.edit(func(d draft) { d.handler.HandshakeTimeout = 20 * time.Millisecond })
	requireClosed(t, dial(t, m.db.address))
}

func TestFullWaitingRoomClosesTheLongestWaiting(t *testing.T) {
	t.Parallel()
	var room waitingRoom
	var closed []int
	for at := range maxWaiting + 2 {
		room.enter(&socket{Conn: closeRecorder{close: func() { closed = append(closed, at) }}}, time.Hour)
	}
	require.Equal(t, []int{0, 1}, closed)
}

type closeRecorder struct {
	net.Conn
	close func()
}

func (closeRecorder) SetDeadline(time.Time) error { return nil }
func (c closeRecorder) Close() error              { c.close(); return nil }

func TestGatewayRoutesByServerNameWithoutDecrypting(t *testing.T) {
	t.Parallel()
	m := startMesh(t, plan.TCP, tcpApp(t, echo))
	gateway := startProxy(t, plan.TCP, m.db.address) // it has no certificate
	gateway.edit(func(d draft) {
		byName := func(name, cluster string) plan.Handler {
			return plan.Handler{Protocol: plan.TCP, Match: plan.ConnectionMatch{ServerNames: []string{name}}, Hosts: routesTo(cluster)}
		}
		d.listener.Role = plan.Gateway
		d.listener.Handlers = []plan.Handler{byName("shut.dc2", "none"), byName("*.dc2", "up"), byName("DB.internal", "up"), byName("late.dc2", "none")}
	})
	for name, passes := range map[string]bool{"db.internal": true, "a.b.dc2": true, "late.dc2": true, "shut.dc2": false, "dc2": false, "": false} {
		m.web.edit(func(d draft) { d.Endpoints["up"], d.cluster.Targets[0].TLS.SNI = endpointsAt(gateway.address), name })
		require.Equal(t, passes, dialAndPing(m.web.address) == nil, name)
	}
}

func TestTLSWithOutsidersFromFiles(t *testing.T) {
	t.Parallel()
	ca, directory := newCA(t), t.TempDir()
	write := func(name, text string) string {
		path := filepath.Join(directory, name)
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	issue := func(name string) *plan.Certificate {
		c := ca.sign(&x509.Certificate{DNSNames: []string{name}})
		return &plan.Certificate{CertFile: write("cert", c.CertPEM), KeyFile: write("key", c.KeyPEM)}
	}
	edge := startProxy(t, plan.HTTP, httpApp(t, mirror))
	edge.edit(func(d draft) {
		d.Certificates = map[string]*plan.Certificate{"other": ca.sign(&x509.Certificate{DNSNames: []string{"other"}}), "shop": issue("shop")}
		d.listener.Role, d.handler.TLS = plan.Gateway, &plan.ServerTLS{Certificates: []string{"other", "shop"}}
	})
	p := startProxy(t, plan.HTTP, edge.address)
	call := func(name string) reply {
		p.edit(func(d draft) { d.cluster.Targets[0].TLS = &plan.ClientTLS{SNI: name, CAFile: write("ca", ca.pem)} })
		return p.get("/", "X-Forwarded-Proto: http", "X-Forwarded-For: 192.0.2.1")
	}
	got := call("shop")
	require.Equal(t, "https", got.Header.Get("Got-X-Forwarded-Proto"))
	require.Equal(t, "192.0.2.1, 127.0.0.1", got.Header.Get("Got-X-Forwarded-For"))
	require.Contains(t, call("renewed").body, "not renewed")

	issue("renewed")
	edge.edit(func(draft) {}) // as the periodic refresh does
	require.Equal(t, "/", call("renewed").body)

	conn := dial(t, edge.address)
	_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: shop\r\n\r\n")
	plain, _ := io.ReadAll(conn)
	require.NotContains(t, string(plain), "200")
}

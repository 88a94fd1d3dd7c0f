package proxy

import (
	"bufio"
	"crypto/tls"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/mesh/entry"
	"muster/internal/mesh/intention"
	"muster/internal/mesh/plan"
)

// callDB sends a request straight to db's sidecar, so that web's does not clean it first.
func (m *testMesh) callDB(t *testing.T, target, headers string) reply {
	conn := tls.Client(dial(t, m.db.address), presenting(t, m.ca.leaf("web")))
	_, _ = io.WriteString(conn, "GET "+target+" HTTP/1.1\r\nHost: db\r\n"+headers+"\r\n")
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	return readReply(t, response, err)
}

func TestDenialClosesOpenConnections(t *testing.T) {
	t.Parallel()
	for name, deny := range map[string]func(*testMesh){
		"deny":         func(m *testMesh) { m.intend(entry.SourceIntention{Action: entry.Deny}) },
		"an L7 rule":   func(m *testMesh) { m.denyPrefix("/admin") },
		"service gone": func(m *testMesh) { m.db.edit(func(d draft) { d.listener.Handlers, d.Policies = nil, nil }) },
	} {
		m := startMesh(t, plan.TCP, tcpApp(t, echo))
		conn := dial(t, m.web.address)
		require.NoError(t, ping(conn), name)
		deny(m)
		requireClosed(t, conn)
		require.Error(t, dialAndPing(m.web.address), name)
	}
}

func TestStrictModeClosesPlainConnections(t *testing.T) {
	t.Parallel()
	for _, matchesAfter := range []bool{true, false} {
		m := startMesh(t, plan.TCP, tcpApp(t, echo))
		m.db.edit(func(d draft) {
			d.listener.Handlers = []plan.Handler{{Protocol: plan.TCP, Hosts: routesTo("up")}, *d.handler}
		})
		conn := dial(t, m.db.address)
		require.NoError(t, ping(conn))
		m.db.edit(func(d draft) {
			d.listener.Handlers = d.listener.Handlers[1:]
			if !matchesAfter {
				d.listener.Handlers[0].Match.Port = 1
			}
		})
		requireClosed(t, conn)
	}
}

func TestDenialEndsOnlyTheRequestsThatItCovers(t *testing.T) {
	t.Parallel()
	m := startMesh(t, plan.HTTP, httpApp(t, upgradeAndEcho))
	admin := openWebSocket(t, m.web, "/admin/feed")
	other := openWebSocket(t, m.web, "/feed")
	m.denyPrefix("/admin")
	requireClosed(t, admin)
	require.NoError(t, ping(other))

	m.intend(entry.SourceIntention{Action: entry.Deny})
	requireClosed(t, other)
	got := m.web.get("/")
	require.Equal(t, http.StatusForbidden, got.StatusCode)
	require.Equal(t, "denied: web may not call db: Matched intention: web => db (deny)", got.Header.Get(errorHeader))
}

func TestApplicationGetsThePathThatWasJudged(t *testing.T) {
	t.Parallel()
	for _, protocol := range []plan.Protocol{plan.HTTP, plan.HTTP2} {
		m := startMesh(t, protocol, httpApp(t, mirror))
		m.denyPrefix("/admin")
		for _, target := range []string{"/admin", "/x/../admin", "//admin", "/%61dmin", "/x/%2e%2E/admin", `/x\..\admin`, "/x/..%2Fadmin", "http://db/./admin"} {
			require.Equal(t, "denied", m.callDB(t, target, "").cause(), target)
		}
		for target, want := range map[string]string{"/admin/../%61//b?x=/../%61": "/a/b?x=/../%61", "/a%2fb{?": "/a%2Fb%7B?", "http://db/a%2Fb{": "/a%2Fb%7B"} {
			require.Equal(t, want, m.callDB(t, target, "").body)
		}
	}
}

func TestSettingsOfNormalization(t *testing.T) {
	t.Parallel()
	p := startProxy(t, plan.HTTP2, httpApp(t, mirror))
	with := func(options plan.HTTPOptions) *testProxy {
		p.edit(func(d draft) { d.handler.HTTP = options })
		return p
	}
	require.Equal(t, "//a/../b", with(plan.HTTPOptions{Normalization: intention.Normalization{Disabled: true}}).get("//a/../b").body)
	redirects := intention.Normalization{Disabled: true, EscapedSlashes: intention.RedirectEscapedSlashes}
	require.Equal(t, "/evil/a?b", with(plan.HTTPOptions{Normalization: redirects}).get("/%2Fevil%2Fa?b").Header.Get("Location"))
	require.Equal(t, "1", with(plan.HTTPOptions{}).get("/", "A_b: 1").Header.Get("Got-A_b"))
	require.Empty(t, with(plan.HTTPOptions{Underscores: "DROP_HEADER"}).get("/", "A_b: 1").Header.Get("Got-A_b"))
	require.Equal(t, "bad-request", with(plan.HTTPOptions{Underscores: "REJECT_REQUEST"}).get("/", "A_b: 1").cause())
}

func TestIdentityHeaderCannotBeForged(t *testing.T) {
	t.Parallel()
	m := startMesh(t, plan.HTTP, httpApp(t, mirror))
	const forged = "X-Forwarded-Client-Cert: URI=admin\r\nx_forwarded_client_cert: URI=admin\r\nConnection: X-Forwarded-Client-Cert\r\n"
	got := m.callDB(t, "/", forged).Header
	require.Len(t, got.Values("Got-"+identityHeader), 1)
	require.Regexp(t, "^By="+identity("db").String()+";Hash=[0-9a-f]{64};URI="+identity("web").String()+"$", got.Get("Got-"+identityHeader))
	require.Empty(t, got.Get("Got-X_forwarded_client_cert"))

	m.db.edit(func(d draft) { d.handler.HTTP.OmitClientCert = true })
	require.Empty(t, m.callDB(t, "/", forged).Header.Get("Got-"+identityHeader))
	m.db.edit(func(d draft) { d.handler.TLS, d.handler.Policy, d.listener.Role = nil, "", plan.Exposed })
	require.Empty(t, m.db.get("/", identityHeader+": URI=admin").Header.Get("Got-"+identityHeader))
}

func TestHeaderThatIsDroppedCannotSatisfyARule(t *testing.T) {
	t.Parallel()
	m := startMesh(t, plan.HTTP, httpApp(t, mirror))
	m.intend(entry.SourceIntention{Permissions: []*entry.IntentionPermission{{
		Action: entry.Allow,
		HTTP:   &entry.IntentionHTTPPermission{Header: []entry.IntentionHTTPHeaderPermission{{Name: "x-dry-run", Present: true}}},
	}}})
	require.Equal(t, "1", m.callDB(t, "/", "X-Dry-Run: 1\r\n").Header.Get("Got-X-Dry-Run"))
	require.Equal(t, "denied", m.callDB(t, "/", "X-Dry-Run: 1\r\nConnection: x-dry-run\r\n").cause())
}

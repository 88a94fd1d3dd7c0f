package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"muster/test/harness"
)

// TestExplainAndDoctorShowOnlyWhatATokenMayRead needs no proxies, since the catalog stands for them.
func TestExplainAndDoctorShowOnlyWhatATokenMayRead(t *testing.T) {
	t.Parallel()
	a := startClosedServer(t)
	for _, service := range []string{
		`"Service": "web-proxy", "Proxy": {"DestinationServiceName": "web", "Upstreams": [{"DestinationName": "db", "LocalBindPort": 9191}]}`,
		`"Service": "db-proxy", "Proxy": {"DestinationServiceName": "db"}`,
	} {
		require.Regexp(t, "^200", askAs(a, rootToken, "PUT /v1/catalog/register",
			`{"Node": "private-node", "Address": "127.0.0.1", "Service": {"Kind": "connect-proxy", "Port": 21000, `+service+`}}`))
	}
	awaitRun(t, a, `(?s)WRONG +intention.*muster intention create web db`, "connect", "explain", "web", "db")
	denied := awaitFleetFinding(t, a, 0, "upstream-denied ")
	require.Equal(t, "muster intention create web db", denied.Command)
	operator := grant(t, a, `operator = "read"`).SecretID
	expectRun(t, a, 0, "is healthy", "doctor", "-token", operator)

	a.MustRun("intention", "create", "web", "db")
	expectRun(t, a, 0, "web can reach db", "connect", "explain", "web", "db")
	require.NotContains(t, a.MustRun("doctor"), "upstream-denied")

	for _, entry := range []string{
		`{"Kind": "service-defaults", "Name": "db", "Protocol": "http"}`,
		`{"Kind": "service-intentions", "Name": "db", "Sources": [{"Name": "web", "Permissions": [
			{"Action": "allow", "HTTP": {"PathPrefix": "/private-path", "Header": [{"Name": "X-Key", "Present": true}]}}]}]}`,
	} {
		require.Regexp(t, "^200", askAs(a, rootToken, "PUT /v1/config", entry))
	}
	expectRun(t, a, 0, "permission 1", "connect", "explain", "-path", "/private-path", "-header", "x-key: 1", "web", "db")
	expectRun(t, a, 1, "no permission matches", "connect", "explain", "-path", "/private-path", "web", "db")

	const path = "GET /v1/connect/explain?source=web&destination=db&path=/"
	expectAs(t, a, grant(t, a, `service "web" { policy = "read" }`).SecretID, path, "403")
	narrow := grant(t, a, `service_prefix "" { policy = "read" intentions = "deny" }`).SecretID
	answer := askAs(a, narrow, path, "")
	require.Regexp(t, `^200 .*"Status":"unknown"`, answer)
	require.NotRegexp(t, `private|9191|proxy"|permission|wrong`, answer)
	expectRun(t, a, 2, "unknown", "connect", "explain", "-token", narrow, "web", "db")
}

// startClosedServer returns a server whose ACLs deny by default, and whose commands bring the root token.
func startClosedServer(t *testing.T) *harness.Agent {
	a := harness.New(t, "server", aclSettings(harness.Config{
		"enabled": true, "default_policy": "deny", "tokens": harness.Config{"initial_management": rootToken, "agent": rootToken},
	}), harness.Config{"server": true, "bootstrap_expect": 1})
	a.Token = rootToken
	a.Start().WaitHealthy("server")
	return a
}

func TestIntentionsAndExplainAcrossDatacenters(t *testing.T) {
	t.Parallel()
	near, far := newDatacenter(t, "dc1", 1, 0), newDatacenter(t, "dc2", 1, 0)
	near.Servers[0].Configure(harness.Config{"primary_datacenter": "dc1"})
	far.Servers[0].Configure(harness.Config{"primary_datacenter": "dc1", "default_intention_policy": "deny"}, joinWAN(near.Servers...))
	dc1, dc2 := near.Start().Servers[0], far.Start().Servers[0]
	for a, proxy := range map[*harness.Agent]string{
		dc1: `"DestinationServiceName": "web", "Upstreams": [{"DestinationName": "db", "Datacenter": "dc2", "LocalBindPort": 9191}]`,
		dc2: `"DestinationServiceName": "db"`,
	} {
		require.Regexp(t, "^200", askAs(a, "", "PUT /v1/catalog/register",
			`{"Node": "n", "Address": "127.0.0.1", "Service": {"Kind": "connect-proxy", "Service": "proxy", "Port": 21000, "Proxy": {`+proxy+`}}}`))
	}
	// The destination's datacenter decides.
	awaitRun(t, dc1, `(?s)goes to db in dc2.*WRONG +intention`, "connect", "explain", "web", "db")
	dc2.MustRun("intention", "create", "web", "db")
	dc1.MustRun("intention", "get", "web", "db")
	awaitRun(t, dc1, "web can reach db", "connect", "explain", "web", "db")
}

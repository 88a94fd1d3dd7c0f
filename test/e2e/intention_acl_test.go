package e2e

import (
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"
)

func TestIntentionsUnderACLs(t *testing.T) {
	t.Parallel()
	a := startClosedServer(t)
	awaitAuthorized(t, a, "web", "db", false)

	owner := grant(t, a, `service "db" { policy = "write" intentions = "write" }`).SecretID
	otherCase := grant(t, a, `service "DB" { policy = "write" intentions = "write" }`).SecretID
	proxy := grant(t, a, `service "db" { policy = "write" }`).SecretID
	source := grant(t, a, `service "web" { policy = "read" intentions = "write" }`).SecretID
	blind := grant(t, a, `service "db" { policy = "read" intentions = "deny" }`).SecretID
	put := func(token, destination string) string {
		return askAs(a, token, "PUT "+intentionsPath+"/exact?source=web&destination="+destination, `{"Action": "allow"}`)
	}

	require.Regexp(t, "^200", askAs(a, rootToken, "PUT /v1/catalog/register", `{"Node": "n", "Address": "127.0.0.1", "Service": {"Service": "db"}}`))
	require.Regexp(t, "^403", put(otherCase, "DB")) // though there is no entry yet
	require.Regexp(t, "^403", askAs(a, otherCase, "PUT /v1/config", `{"Kind": "service-defaults", "Name": "DB"}`))
	require.Regexp(t, "^200", put(owner, "db"))
	for token, destination := range map[string]string{owner: "*", otherCase: "DB", proxy: "db", source: "db"} {
		require.Regexp(t, "^403 .*intention:write", put(token, destination))
	}
	id, _, err := a.Client().Connect().IntentionCreate(&api.Intention{SourceName: "batch", DestinationName: "hidden", Action: "deny"}, nil) //nolint:staticcheck // under test
	must(t, err)
	byID := intentionsPath + "/" + id
	for _, answer := range []string{
		askAs(a, owner, "GET "+byID, ""),
		askAs(a, owner, "DELETE "+byID, ""),
		askAs(a, owner, "PUT "+byID, `{"SourceName": "batch", "DestinationName": "db", "Action": "allow"}`),
	} {
		require.Regexp(t, "^403", answer)
		require.NotContains(t, answer, "hidden")
	}

	const onlyWebToDB = `200 \[\{[^}]*"DestinationName":"db"[^}]*\}\]`
	expectAs(t, a, proxy, "GET "+intentionsPath, onlyWebToDB)
	expectAs(t, a, source, "GET "+intentionsPath, onlyWebToDB)
	expectAs(t, a, blind, "GET "+intentionsPath, `200 \[\]`)
	expectAs(t, a, source, "GET "+intentionsPath+"/match?by=source&name=web", "200")
	expectAs(t, a, source, "GET "+intentionsPath+"/match?by=destination&name=db", "403")
	expectAs(t, a, blind, "GET "+intentionsPath+"/exact?source=absent&destination=db", "403")
	expectAs(t, a, blind, "GET "+intentionsPath+"/check?source=web&destination=db", `200 \{"Allowed":true\}`)
	expectAs(t, a, source, "GET "+intentionsPath+"/check?source=web&destination=db", "403")

	_, err = a.ClientAs(blind).Agent().ConnectAuthorize(authorizeParams("web", "db"))
	require.ErrorContains(t, err, "service:write")
	got, err := a.ClientAs(proxy).Agent().ConnectAuthorize(authorizeParams("web", "db"))
	must(t, err)
	require.Equal(t, &api.AgentAuthorize{Authorized: true, Reason: "Matched intention: web => db (allow)"}, got)
}

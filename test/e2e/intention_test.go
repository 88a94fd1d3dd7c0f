package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

const intentionsPath = "/v1/connect/intentions"

func TestIntentions(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 1, 1)
	server, client := c.Servers[0], c.Clients[0]
	server.Configure(harness.Config{"default_intention_policy": "deny"})
	c.Start()
	awaitAuthorized(t, client, "web", "db", false)

	t.Run("commands", func(t *testing.T) { intentionCommands(t, client) })
	t.Run("by ID", func(t *testing.T) { intentionsByID(t, client) })
	t.Run("other entries", func(t *testing.T) { intentionsFitOtherEntries(t, client) })
	t.Run("concurrent writes", func(t *testing.T) { concurrentIntentionsAllSurvive(t, client) })
	t.Run("indexes", func(t *testing.T) { intentionsMoveOnlyTheIndexesConcerned(t, client) })

	client.MustRun("intention", "create", "web", "vault")
	awaitAuthorized(t, client, "web", "vault", true)
	server.Kill()
	awaitAuthorized(t, client, "web", "vault", true)
	awaitAuthorized(t, client, "other", "vault", false)

	// A forgotten setting does not open the mesh. Saying so does.
	server.Configure(harness.Config{"default_intention_policy": nil})
	server.Start().WaitLog("intentions still deny by default")
	awaitRun(t, server, "Denied", "intention", "check", "other", "vault")
	server.Restart(harness.Config{"default_intention_policy": "allow"})
	awaitAuthorized(t, client, "other", "vault", true)
	client.Restart(harness.Config{"default_intention_policy": "deny"})
	awaitAuthorized(t, client, "other", "vault", false)
	expectRun(t, client, 1, "Denied", "intention", "check", "other", "vault")
}

func authorizeParams(source, destination string) *api.AgentAuthorizeParams {
	return &api.AgentAuthorizeParams{Target: destination, ClientCertURI: "spiffe://cluster.consul/ns/default/dc/dc1/svc/" + source}
}

func awaitAuthorized(t *testing.T, a *harness.Agent, source, destination string, want bool) {
	t.Helper()
	testutil.Eventually(t, func() error {
		got, err := a.Client().Agent().ConnectAuthorize(authorizeParams(source, destination))
		if err == nil && got.Authorized != want {
			return fmt.Errorf("%s => %s: %+v", source, destination, got)
		}
		return err
	})
}

func intentionCommands(t *testing.T, a *harness.Agent) {
	expectRun(t, a, 2, "There are no intentions", "intention", "list")
	expectRun(t, a, 0, `^Created: web => db \(allow\)`, "intention", "create", "-meta", "ticket=7", "web", "db")
	expectRun(t, a, 1, "duplicate intention", "intention", "create", "-deny", "web", "db")
	expectRun(t, a, 0, `(?s)Action: +allow.*ID: +[-0-9a-f]{36}.*Meta\[ticket\]: +7.*Created At`, "intention", "get", "web", "db")
	expectRun(t, a, 0, "^Allowed", "intention", "check", "web", "db")
	awaitAuthorized(t, a, "web", "db", true)

	file := filepath.Join(t.TempDir(), "intention.json")
	must(t, os.WriteFile(file, []byte("\uFEFF"+`{"SourceName": "web", "DestinationName": "*", "Action": "allow"}`+"\r\n"), 0o600))
	a.MustRun("intention", "create", "-file", file)
	a.MustRun("intention", "create", "-replace", "-deny", "web", "db")
	a.MustRun("intention", "create", "peer:east/web", "db")
	require.Equal(t, "web => db (deny)\npeer:east/web => db (allow)\nweb => * (allow)\n", a.MustRun("intention", "match", "db"))
	require.Equal(t, "web => db (deny)\nweb => * (allow)\n", a.MustRun("intention", "match", "-source", "web"))
	expectRun(t, a, 0, `web +deny +db +9`, "intention", "list")
	expectRun(t, a, 1, "^Denied", "intention", "check", "web", "db")
	expectRun(t, a, 2, "namespaces", "intention", "check", "team/web", "db")
	expectAs(t, a, "", "GET "+intentionsPath+"?filter=Precedence==6", `200 \[\{[^}]*"DestinationName":"\*"[^}]*\}\]`)
	awaitAuthorized(t, a, "web", "db", false)

	expectRun(t, a, 1, "not found", "intention", "delete", "wbe", "db")
	for _, pair := range [][2]string{{"web", "db"}, {"peer:east/web", "db"}, {"web", "*"}} {
		a.MustRun("intention", "delete", pair[0], pair[1])
	}
	expectAs(t, a, "", "GET /v1/config/service-intentions", `200 \[\]`)
}

func intentionsByID(t *testing.T, a *harness.Agent) {
	const moved = `{"SourceName": "a", "DestinationName": "second", "Action": "deny"}`
	id, _, err := a.Client().Connect().IntentionCreate(&api.Intention{SourceName: "a", DestinationName: "first", Action: "allow"}, nil) //nolint:staticcheck // under test
	must(t, err)
	path := intentionsPath + "/" + id
	require.Regexp(t, "^200", askAs(a, "", "PUT "+path, moved))
	expectAs(t, a, "", "GET "+path, `200 .*"DestinationName":"second".*"Action":"deny"`)
	expectAs(t, a, "", "GET /v1/config/service-intentions/first", "404")

	a.MustRun("intention", "create", "b", "second")
	require.Contains(t, askAs(a, "", "PUT "+path, `{"SourceName": "b", "DestinationName": "second", "Action": "deny"}`), "duplicate intention")
	require.Regexp(t, "^400 .*LegacyID belongs to an intention of another destination", askAs(a, "", "PUT /v1/config",
		`{"Kind": "service-intentions", "Name": "thief", "Sources": [{"Name": "a", "Action": "allow", "LegacyID": "`+id+`"}]}`))

	// An entry that is read and written again keeps its IDs.
	read := a.MustRun("config", "read", "-kind", "service-intentions", "-name", "second")
	require.Regexp(t, "^200", askAs(a, "", "PUT /v1/config", read))
	a.MustRun("intention", "delete", id)
	expectAs(t, a, "", "GET "+path, "404")
	require.Regexp(t, "^404", askAs(a, "", "PUT "+path, moved))
	expectRun(t, a, 0, "allow", "intention", "get", "b", "second")
}

func intentionsFitOtherEntries(t *testing.T, a *harness.Agent) {
	const (
		put        = "PUT " + intentionsPath + "/exact?source=web&destination=api"
		permission = `{"Permissions": [{"Action": "allow", "HTTP": {"PathPrefix": "/"}%s}]}`
	)
	require.Regexp(t, `^400 .*"api" has "tcp"`, askAs(a, "", put, fmt.Sprintf(permission, "")))
	require.Regexp(t, "^200", askAs(a, "", "PUT /v1/config", `{"Kind": "service-defaults", "Name": "api", "Protocol": "http"}`))
	require.Regexp(t, `^400 .*jwt-provider "okta"`, askAs(a, "", put, fmt.Sprintf(permission, `, "JWT": {"Providers": [{"Name": "okta"}]}`)))
	require.Regexp(t, "^200 true", askAs(a, "", put, fmt.Sprintf(permission, "")))
	expectAs(t, a, "", "DELETE /v1/config/service-defaults/api", `400 .*service-defaults "api" would break service-intentions "api"`)
	expectRun(t, a, 1, "Denied", "intention", "check", "web", "api")
}

func concurrentIntentionsAllSurvive(t *testing.T, a *harness.Agent) {
	const sources = 20
	var writing sync.WaitGroup
	for n := range sources {
		writing.Go(func() {
			if _, err := a.Client().Connect().IntentionUpsert(&api.Intention{SourceName: fmt.Sprint("s", n), DestinationName: "busy", Action: "allow"}, nil); err != nil {
				t.Error(err)
			}
		})
	}
	writing.Wait()
	stored, _, err := a.Client().ConfigEntries().Get(api.ServiceIntentions, "busy", nil)
	must(t, err)
	require.Len(t, stored.(*api.ServiceIntentionsConfigEntry).Sources, sources)
}

func intentionsMoveOnlyTheIndexesConcerned(t *testing.T, a *harness.Agent) {
	matches := []string{"source x", "source y", "destination p", "destination q"}
	indexes := map[string]uint64{}
	moved := func() (names []string) {
		for _, match := range matches {
			var by, name string
			_, _ = fmt.Sscan(match, &by, &name)
			_, meta, err := a.Client().Connect().IntentionMatch(&api.IntentionMatch{By: api.IntentionMatchType(by), Names: []string{name}}, nil)
			must(t, err)
			require.GreaterOrEqual(t, meta.LastIndex, indexes[match])
			if meta.LastIndex > indexes[match] {
				names, indexes[match] = append(names, name), meta.LastIndex
			}
		}
		return names
	}
	moved()
	for _, step := range []struct {
		args []string
		want []string
	}{
		{[]string{"create", "x", "p"}, []string{"x", "p"}},
		{[]string{"create", "y", "*"}, []string{"y", "p", "q"}},
		{[]string{"create", "*", "q"}, []string{"x", "y", "q"}},
		{[]string{"delete", "x", "p"}, []string{"x", "p"}},
	} {
		a.MustRun(append([]string{"intention"}, step.args...)...)
		require.Equal(t, step.want, moved(), step.args)
	}
}

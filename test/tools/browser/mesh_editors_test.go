//go:build browser

package browser

import (
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/test/harness"
)

func TestEditingIntentions(t *testing.T) {
	t.Parallel()
	a := harness.StartServer(t, quick, denyingMesh)
	stored := func(source string) *api.Intention {
		intention, _, err := a.Client().Connect().IntentionGetExact(source, "api", nil)
		require.NoError(t, err)
		return intention
	}
	b := newTab(t, a)

	b.open("/ui/dc1/intentions")
	b.sees("No intentions")
	b.click("New intention")
	b.write("[name=Source]", "web")
	b.write("[name=Destination]", "api")
	b.write("[name=Description]", "<b>shop</b>")
	b.eval("document.querySelector('select[name=Action]').focus()")
	b.press("J")
	b.click("Add a rule")
	b.write("[name=Path]", "admin")
	b.write("[name=Methods]", "get, post")
	b.click("Add a header")
	b.write(".header [name=Name]", "X-Role")
	b.write(".header [name=Value]", "staff"+kb.Enter)
	b.finds("document.querySelector('.rule .field-error')?.innerText.includes('PathPrefix')", "true")
	b.picture("intention-new")
	b.replace("[name=Path]", "/admin"+kb.Enter)
	b.finds("document.querySelector('.form-error')?.innerText.includes('tcp')", "true")
	writeEntries(t, a, httpEverywhere)
	b.click("Create intention")
	b.sees("web → api", "precedence 9")
	require.Equal(t, []*api.IntentionPermission{{Action: "allow", HTTP: &api.IntentionHTTPPermission{
		PathPrefix: "/admin", Methods: []string{"GET", "POST"}, Header: []api.IntentionHTTPHeaderPermission{{Name: "X-Role", Exact: "staff"}},
	}}}, stored("web").Permissions)

	// A change to another source of the entry is kept, and one to this source is a conflict.
	b.write("[name=Description]", " 1")
	b.click("Add a rule")
	a.MustRun("intention", "create", "-deny", "batch", "api")
	b.click("Save")
	b.sees("!unsaved")
	require.Equal(t, "<b>shop</b> 1", stored("web").Description)
	require.Equal(t, "/", stored("web").Permissions[1].HTTP.PathPrefix, "a rule with no condition matches every path")
	require.Equal(t, api.IntentionActionDeny, stored("batch").Action)
	b.click("Intentions")
	b.sees("allow GET or POST, path starts with /admin, header X-Role is staff", "<b>shop</b> 1", "batch api deny")
	b.picture("intentions")
	b.click("web")
	b.write("[name=Description]", "2")
	a.MustRun("intention", "create", "-replace", "-deny", "web", "api")
	b.sees("Someone else changed this intention")
	b.picture("intention-conflict")
	b.click("Overwrite with mine")
	b.sees("!unsaved")
	require.Equal(t, api.IntentionActionDeny, stored("web").Action, "only the description was edited")

	// A new intention replaces none.
	b.open("/ui/dc1/intentions/create?destination=api")
	b.write("[name=Source]", "batch"+kb.Enter)
	b.sees("That intention exists already")
	b.click("Clear")

	b.open("/ui/dc1/services/web/intentions")
	b.sees("web api deny", "!batch")
	b.picture("service-intentions")
	b.open("/ui/dc1/intentions/default:default:web:default:default:api")
	b.confirm("Delete")
	b.sees("1 intention")
	b.click("batch")
	b.confirm("Delete")
	b.sees("No intentions")

	id, _, err := a.Client().Connect().IntentionCreate(&api.Intention{SourceName: "old", DestinationName: "api", Action: "allow"}, nil) //nolint:staticcheck // only this gives an ID
	require.NoError(t, err)
	b.open("/ui/dc1/intentions/" + id)
	b.sees("old → api")
}

// paste replaces all of the text box at once, which is much quicker than typing.
func (b *tab) paste(text string) {
	b.t.Helper()
	b.replace("textarea", "")
	_, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text})
	require.NoError(b.t, err)
}

// The page is a secondary datacenter's, whose copies of entries have indexes of their own.
func TestEditingEntries(t *testing.T) {
	t.Parallel()
	primary := harness.StartServer(t, quick)
	a := harness.StartServer(t, quick, harness.Config{"datacenter": "dc2", "primary_datacenter": "dc1", "retry_join_wan": []string{primary.WANAddr()}})
	awaitDatacenters(t, a, 2)
	read := func() string { return primary.MustRun("config", "read", "-kind", "service-defaults", "-name", "web") }
	b := newTab(t, a)
	marks := func(text string) {
		t.Helper()
		b.finds("document.querySelector('.source mark')?.innerText", text)
	}

	b.open("/ui/dc2/config")
	b.click("New entry")
	b.paste("kind = \"service-defaults\"\nname = \"web\"\nprotocol = \"htp\"")
	b.click("Create")
	marks("protocol")
	b.sees(`must be one of tcp, http, http2, grpc, not "htp"`)
	b.paste(`kind = "service-defaults", name = "web", protocol = "http", balance_inbound_connections = "exact_balance"`)
	b.click("Create")
	b.sees("The entry is saved, with a warning", "BalanceInboundConnections")
	b.click("Close")
	require.Contains(t, read(), `"Protocol": "http"`)

	b.finds(`document.querySelector('textarea').value.includes('"Protocol": "http"') && !document.querySelector('.notice')`, "true")
	b.paste(`{"Kind": "service-defaults", "Name": "db", "Protocol": "grpc"}`)
	b.click("Save")
	marks(`"Name"`)
	b.paste(`{"Kind": "service-defaults", "Name": "web", "Protocol": "grpc"}`)
	writeEntries(t, primary, `Kind = "service-defaults", Name = "web", Protocol = "http2"`)
	b.sees("Someone else changed this entry", "http2")
	b.picture("entry-conflict")
	b.click("Overwrite with mine")
	b.sees("!unsaved")
	require.Contains(t, read(), `"Protocol": "grpc"`)

	b.open("/ui/dc2/config/service-router/web")
	b.sees("This entry does not exist")
	b.paste("{\n  \"Kind\": \"service-router\",\n  \"Name\": \"web\",\n  \"Routes\": [\n" +
		"    {\"Match\": {\"HTTP\": {\"PathPrefix\": \"/a\"}}},\n    {\"Match\": {\"HTTP\": {\"PathPrefix\": \"b\"}}}\n  ]\n}")
	b.click("Save")
	b.finds("document.querySelector('.source mark')?.nextSibling.data", `: "b"}}}`)
	b.picture("entry-error")
	b.write("textarea", " ")
	b.sees("!Routes[1]") // it would cover the text that is being mended
	for text, marked := range map[string]string{
		`Routes { Match { HTTP { PathPrefix = "/a" } } } Routes { Match { HTTP { path_exact = "b" } } }`: "path_exact",
		`Routes = [{}, { Destination { Servise = "db" } }]`:                                              "Servise",
		`Routes = [{ Destination { NumRetries = "many" } }]`:                                             "NumRetries",
		"\nRoutes = = []\n": "Routes = = []",
	} {
		b.paste(`Kind = "service-router", Name = "web" ` + text)
		b.click("Save")
		marks(marked)
	}
	b.click("Clear")

	b.click("Configuration")
	b.sees("web service-defaults")
	b.picture("entries")
	b.click("web")
	b.confirm("Delete")
	b.sees("No entries")
}

func TestMeshPagesOfferOnlyWhatTheTokenMayDo(t *testing.T) {
	t.Parallel()
	a := startGuardedServer(t)
	putSidecar(t, a, "web", api.HealthPassing, "db")
	putSidecar(t, a, "db", api.HealthPassing)
	putSidecar(t, a, "payroll", api.HealthPassing, "web", "db")
	writeEntries(t, a, `Kind = "service-defaults", Name = "web"`, `Kind = "service-defaults", Name = "payroll"`,
		`Kind = "service-intentions", Name = "db", Sources = [{ Name = "web", Action = "deny" }]`)
	reader := makeToken(t, a, "reader", makePolicy(t, a, "reader",
		`service_prefix "web" { policy = "read" } service_prefix "db" { policy = "read" } node_prefix "" { policy = "read" }`))
	b := newTab(t, a)

	b.logInAs(reader.SecretID, "/ui/dc1/config")
	b.sees("web service-defaults", "!payroll", "!New entry", "!Peers")
	b.click("web")
	b.sees("Your token may not change this entry", "!Delete", "!Save")
	b.click("Topology")
	b.sees("None that you may see", "db Denied", "!payroll")
	b.click("db")
	b.sees("Your token may not change the intentions of db", "muster intention create -replace web db")
	b.open("/ui/dc1/intentions")
	b.sees("web db deny", "!New intention")
	b.click("web")
	b.sees("Your token may not change it", "!Delete")
}

//go:build browser

package browser

import (
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/test/harness"
)

func TestLoggingInAndManagingTokens(t *testing.T) {
	t.Parallel()
	const root = "5a3c2e1f-7b64-4d09-8c55-0f9e8d7c6b5a"
	c := harness.NewCluster(t, 1, 0, quick, harness.Config{"acl": harness.Config{
		"enabled": true, "default_policy": "deny", "tokens": harness.Config{"initial_management": root, "agent": root},
	}})
	a := c.Servers[0]
	a.Token = root
	c.Start()
	register(t, a, "web", "web", 80, api.HealthPassing, "")
	register(t, a, "payroll", "payroll", 81, api.HealthPassing, "")
	b := newTab(t, a)

	b.open("/ui/dc1/services")
	b.sees("Without a token you may not see any")
	b.press("gp")
	b.sees("This needs a token")
	b.picture("denied")
	b.click("Log in")
	b.press("wrong" + kb.Enter)
	b.sees("No token has this secret")
	b.picture("login")
	b.open("/ui/dc1/login?then=/ui/dc1/policies")
	b.write("input", " "+root+" "+kb.Enter)
	b.sees("global-management")

	b.click("New policy")
	b.press("web-readers")
	b.write("textarea", `service "web" { policy = "reed" }`)
	b.click("Save")
	b.sees("reed")
	b.eval("document.querySelector('textarea').select()")
	b.press(`service "web" { policy = "read" }` + kb.Enter + `node_prefix "" { policy = "read" }`)
	b.picture("policy")
	b.click("Save")
	b.sees("web-readers", "3 policies")
	b.picture("policies")

	b.click("Tokens")
	b.click("New token")
	b.sees("builtin/global-read-only")
	b.press("Dashboard")
	b.click("web-readers")
	b.click("Save")
	b.click("Reveal")
	b.picture("token")
	secret := b.eval("document.querySelector('details .mono').textContent")
	b.write("[name=Description]", "s"+kb.Enter)
	b.finds("document.querySelector('h1').textContent", "Dashboards")
	b.click("Tokens")
	b.sees("Dashboards", "web-readers", "yours")
	b.picture("tokens")

	b.click("Log out")
	b.sees("This needs a token")
	b.open("/ui/dc1/login?then=//elsewhere.invalid/")
	b.write("input", secret+kb.Enter)
	b.sees("Your token does not allow this", "operator:read")
	b.press("gs")
	b.sees("1 service,", "web", "!payroll", "Your token hides some")

	// What a token could see goes when the token does.
	token, _, err := a.ClientAs(secret).ACL().TokenReadSelf(nil)
	require.NoError(t, err)
	_, err = a.Client().ACL().TokenDelete(token.AccessorID, nil)
	require.NoError(t, err)
	b.sees("Your token does not allow this", "!web")
}

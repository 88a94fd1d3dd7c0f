//go:build browser

package browser

import (
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/test/harness"
)

const managementSecret = "5a3c2e1f-7b64-4d09-8c55-0f9e8d7c6b5a"

// startGuardedServer starts a server whose ACLs deny by default.
func startGuardedServer(t *testing.T) *harness.Agent {
	c := harness.NewCluster(t, 1, 0, quick, harness.Config{"acl": harness.Config{
		"enabled": true, "default_policy": "deny", "tokens": harness.Config{"initial_management": managementSecret, "agent": managementSecret},
	}})
	c.Servers[0].Token = managementSecret
	c.Start()
	return c.Servers[0]
}

func makePolicy(t *testing.T, a *harness.Agent, name, rules string) *api.ACLPolicy {
	policy, _, err := a.Client().ACL().PolicyCreate(&api.ACLPolicy{Name: name, Rules: rules}, nil)
	require.NoError(t, err)
	return policy
}

func makeToken(t *testing.T, a *harness.Agent, description string, policies ...*api.ACLPolicy) *api.ACLToken {
	token := &api.ACLToken{Description: description}
	for _, policy := range policies {
		token.Policies = append(token.Policies, &api.ACLTokenPolicyLink{ID: policy.ID})
	}
	token, _, err := a.Client().ACL().TokenCreate(token, nil)
	require.NoError(t, err)
	return token
}

func (b *tab) logInAs(secret, then string) {
	b.t.Helper()
	b.open("/ui/dc1/login?then=" + then)
	b.write("[name=secret]", secret+kb.Enter)
	b.finds("location.pathname", then)
}

func TestLoggingInAndManagingTokens(t *testing.T) {
	t.Parallel()
	a := startGuardedServer(t)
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
	b.write("input", " "+managementSecret+" "+kb.Enter)
	b.sees("global-management")

	b.click("New policy")
	b.write("[name=Name]", "web-readers")
	b.write("textarea", `service "web" { policy = "reed" }`)
	b.click("Save")
	b.finds("document.querySelector('textarea + .field-error')?.textContent.includes('reed')", "true")
	b.picture("policy-error")
	b.replace("textarea", `service "web" { policy = "read" }`+kb.Enter+`node_prefix "" { policy = "read" }`)
	b.picture("policy")
	b.click("Save")
	b.sees("Tokens with this policy")
	b.click("Policies")
	b.sees("web-readers", "3 policies")
	b.picture("policies")

	b.click("Tokens")
	b.click("New token")
	b.sees("builtin/global-read-only")
	b.press("Dashboard" + kb.Tab + "12h")
	b.click("web-readers")
	b.click("Save")
	b.click("Reveal")
	b.sees("Expires")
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
	b.finds("location.pathname", "/ui/dc1/overview")
	b.press("gs")
	b.sees("1 service,", "web", "!payroll", "Your token hides some")

	// What a token could see goes when the token does.
	token, _, err := a.ClientAs(secret).ACL().TokenReadSelf(nil)
	require.NoError(t, err)
	_, err = a.Client().ACL().TokenDelete(token.AccessorID, nil)
	require.NoError(t, err)
	b.sees("Your token no longer exists", "!web")
}

//go:build browser

package browser

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/internal/security/authmethod/authtest"
)

// choose picks an option of a select, as its keyboard would.
func (b *tab) choose(selector, option string) {
	b.t.Helper()
	b.finds(fmt.Sprintf("document.querySelector(%q)?.focus() ?? document.activeElement.matches(%[1]q)", selector), "true")
	b.press(option)
	b.finds("document.activeElement.value", option)
}

// replace types over all of a field.
func (b *tab) replace(selector, text string) {
	b.t.Helper()
	b.write(selector, "")
	b.eval("document.activeElement.select()")
	b.press(text)
}

func TestRolesAndWhatATokenMayDo(t *testing.T) {
	t.Parallel()
	a := startGuardedServer(t)
	acls := a.Client().ACL()
	writers := makePolicy(t, a, "app-writers", `key_prefix "app/" { policy = "write" } key_prefix "app/secret/" { policy = "read" }`)
	makePolicy(t, a, "no-secrets", `key_prefix "app/secret/" { policy = "deny" }`)
	for i := range 50 {
		makePolicy(t, a, fmt.Sprintf("filler-%02d", i), "")
	}
	admins := makePolicy(t, a, "admins", `acl = "write"`)
	admin, robot := makeToken(t, a, "Admin", admins), makeToken(t, a, "Robot", writers)
	b := newTab(t, a)
	b.logInAs(admin.SecretID, "/ui/dc1/roles")

	b.sees("No roles")
	b.click("New role")
	b.write("[name=Name]", "bad name"+kb.Enter)
	b.finds("document.querySelector('[name=Name] + .field-error')?.textContent.includes('invalid Name')", "true")
	b.replace("[name=Name]", "contractors")
	b.sees("!no-secrets")
	b.write("[type=search]", "secr")
	b.click("no-secrets")
	b.click("Add an identity")
	b.write(".identity input", "web")
	b.picture("role")
	b.click("Save")
	b.sees("Tokens with this role")
	role, _, err := acls.RoleReadByName("contractors", nil)
	require.NoError(t, err)
	require.Equal(t, "no-secrets", role.Policies[0].Name)
	require.Equal(t, []*api.ACLServiceIdentity{{ServiceName: "web"}}, role.ServiceIdentities)
	b.click("Roles")
	b.sees("contractors", "service web")
	b.picture("roles")

	b.open("/ui/dc1/tokens/" + robot.AccessorID)
	b.click("contractors")
	b.click("Save")
	b.sees("!unsaved")
	b.click("What it may do")
	b.sees(`key_prefix "app/" write app-writers`, "builtin/service web through the role contractors", "What no rule covers is denied")
	b.write(".question input", "app/secret/db"+kb.Enter)
	b.sees(`may not read may not write Decided by key_prefix "app/secret/" deny no-secrets through the role contractors app-writers says read, which is overruled`)
	b.picture("token-rights")
	_, err = acls.RoleDelete(role.ID, nil)
	require.NoError(t, err)
	b.sees("may read may not write", "!contractors")
	b.choose(".question select", "operator")
	b.click("Ask")
	b.sees("No rule covers it")

	// A misspelt rule, and each way of losing one's own rights, asks first.
	b.open("/ui/dc1/policies/" + admins.ID)
	b.write("textarea", kb.Enter+`servce "web" { policy = "read" }`)
	b.click("Save")
	b.sees("servce", "has no effect", "!loses acl:write")
	b.click("Cancel")
	b.replace("textarea", `acl = "read"`)
	b.click("Save")
	b.sees("Your own token loses acl:write")
	b.picture("lockout")
	b.click("Cancel")
	b.click("Revert")
	b.click("Delete")
	b.sees("Your own token loses acl:write")
	b.click("Cancel")
	unchanged, _, err := acls.PolicyRead(admins.ID, nil)
	require.NoError(t, err)
	require.Equal(t, admins.ModifyIndex, unchanged.ModifyIndex)
	b.open("/ui/dc1/tokens/" + admin.AccessorID)
	b.click("admins")
	b.click("builtin/global-read-only")
	b.click("Save")
	b.sees("Your own token loses acl:write")
	b.click("Save anyway")

	// Then nothing is offered that the token may not do.
	b.sees("builtin/global-read-only", "!Revert", "!Add an identity", "!Reveal")
	b.picture("token-read-only")
	b.click("Policies")
	b.sees("admins", "!New policy")
	b.click("admins")
	b.sees("Tokens with this policy", "!Delete", "!Revert")
}

func TestAuthMethodsAndLoginByOIDC(t *testing.T) {
	t.Parallel()
	a, issuer := startGuardedServer(t), authtest.NewIssuer(t)
	acls := a.Client().ACL()
	issuer.SetPerson(map[string]any{"sub": "ada", "groups": []string{"ops"}})
	link := newBadLink(t, a)
	config, err := json.Marshal(map[string]any{
		"OIDCDiscoveryURL": issuer.URL, "OIDCClientID": authtest.ClientID, "OIDCClientSecret": authtest.ClientSecret,
		"AllowedRedirectURIs": []string{link.URL + "/ui/oidc/callback"}, "ListClaimMappings": map[string]string{"groups": "groups"},
	})
	require.NoError(t, err)
	b := newTab(t, a)
	b.root = link.URL
	b.logInAs(managementSecret, "/ui/dc1/auth-methods")

	b.click("New auth method")
	b.write("[name=Name]", "staff")
	b.choose("[name=Type]", "oidc")
	b.write("[name=MaxTokenTTL]", "8h")
	b.picture("auth-method-new")
	b.write("textarea", `{"Nonsense": 1}`)
	b.click("Save")
	b.finds("document.querySelector('textarea + .field-error')?.textContent.includes('Nonsense')", "true")
	b.write("textarea", "")
	b.eval(fmt.Sprintf("document.activeElement.select(), document.execCommand('insertText', false, %q)", config))
	link.loseReplies()
	b.click("Save")
	b.sees("No binding rules")

	// A rule has no name, and still a repeated request cannot make two.
	b.click("New binding rule")
	b.write("[name=Selector]", "ops in list.groups")
	b.choose("[name=BindType]", "policy")
	b.write("[name=BindName]", "builtin/global-read-only")
	b.picture("binding-rule")
	deliverLate := link.delay()
	b.click("Save")
	b.sees("may or may not be saved")
	link.mend()
	b.click("Save")
	b.sees("Delete", "!unsaved")
	require.Equal(t, http.StatusConflict, deliverLate())
	rules, _, err := acls.BindingRuleList("staff", nil)
	require.NoError(t, err)
	require.Len(t, rules, 1)
	b.click("Binding rules")
	b.sees("1 rule", "ops in list.groups")
	b.picture("binding-rules")
	b.click("staff")

	b.write("[name=Description]", "Everyone at work")
	method, _, err := acls.AuthMethodRead("staff", nil)
	require.NoError(t, err)
	method.DisplayName = "Company login"
	_, _, err = acls.AuthMethodUpdate(method, nil)
	require.NoError(t, err)
	b.sees("Someone else changed this auth method")
	b.click("Overwrite with mine")
	b.sees("!unsaved", "ops in list.groups")
	b.finds("document.querySelector('textarea').checkVisibility()", "false")
	b.picture("auth-method")
	saved, _, err := acls.AuthMethodRead("staff", nil)
	require.NoError(t, err)
	require.Equal(t, []any{"Company login", "Everyone at work", method.Config}, []any{saved.DisplayName, saved.Description, saved.Config})
	b.click("Auth methods")
	b.sees("staff", "8h", "Everyone at work")
	b.picture("auth-methods")

	logins := func() int {
		tokens, _, err := acls.TokenListFiltered(api.ACLTokenFilterOptions{AuthMethod: "staff"}, nil)
		require.NoError(t, err)
		return len(tokens)
	}
	b.click("Log out")
	b.click("Log in")
	b.write("[name=method]", "staff"+kb.Enter)
	b.sees("Everyone at work", "Log out", "!New auth method")
	b.finds("location.pathname", "/ui/dc1/auth-methods")
	require.Equal(t, 1, logins())
	b.click("Log out")
	awaitThat(t, "the login's token is deleted", func() bool { return logins() == 0 })

	// The page remembers the method, and shows a refusal.
	issuer.SetPerson(map[string]any{"sub": "guest"})
	b.click("Log in")
	b.click("Continue to the provider")
	b.sees("You are not logged in", "Permission denied")
	b.picture("login-refused")
	b.open("/ui/oidc/callback?state=s&code=c")
	b.sees("This tab did not begin a login")
	require.Zero(t, logins())
}

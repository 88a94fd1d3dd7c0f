//go:build browser

package browser

import (
	"errors"
	"net/http"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
)

func TestEditorsUndoNobodysChange(t *testing.T) {
	t.Parallel()
	a := startGuardedServer(t)
	acls := a.Client().ACL()
	deploy, audit := makePolicy(t, a, "deploy", `operator = "write"`), makePolicy(t, a, "audit", `operator = "read"`)
	makePolicy(t, a, "extra", `keyring = "read"`)
	token := makeToken(t, a, "Robot", deploy, audit)
	stored := func() (description string, policies []string) {
		now, _, err := acls.TokenRead(token.AccessorID, nil)
		require.NoError(t, err)
		for _, link := range now.Policies {
			policies = append(policies, link.Name)
		}
		return now.Description, policies
	}
	link := newBadLink(t, a)
	b := newTab(t, a)
	b.root = link.URL
	b.logInAs(managementSecret, "/ui/dc1/tokens/"+token.AccessorID)

	// The server refuses a save that a revocation overtakes, and overwriting does not grant the policy again.
	b.write("[name=Description]", "s")
	b.click("extra")
	writes, release := link.hold(t)
	b.click("Save")
	awaitThat(t, "the save is sent", func() bool { return writes.Load() > 0 })
	token.Policies = []*api.ACLTokenPolicyLink{{ID: audit.ID}}
	_, _, err := acls.TokenUpdate(token, nil)
	require.NoError(t, err)
	release()
	b.sees("Someone else changed this token", "What is stored now")
	b.picture("token-conflict")
	description, policies := stored()
	require.Equal(t, "Robot", description)
	require.Equal(t, []string{"audit"}, policies)
	b.click("Overwrite with mine")
	b.sees("!unsaved")
	description, policies = stored()
	require.Equal(t, "Robots", description)
	require.ElementsMatch(t, []string{"audit", "extra"}, policies)

	// A token can be saved after one of its policies is deleted.
	b.write("[name=Description]", "!")
	_, err = acls.PolicyDelete(audit.ID, nil)
	require.NoError(t, err)
	b.sees("!audit")
	b.press(kb.Enter)
	b.sees("!unsaved")
	description, policies = stored()
	require.Equal(t, "Robots!", description)
	require.Equal(t, []string{"extra"}, policies)

	// A change of description keeps someone else's rules.
	b.click("Policies")
	b.click("deploy")
	b.write("[name=Description]", "For deploys")
	deploy.Rules = `operator = "deny"`
	_, _, err = acls.PolicyUpdate(deploy, nil)
	require.NoError(t, err)
	b.sees("Someone else changed this policy", `operator = "deny"`)
	b.picture("policy-conflict")
	b.click("Overwrite with mine")
	b.sees("!unsaved")
	deploy, _, err = acls.PolicyRead(deploy.ID, nil)
	require.NoError(t, err)
	require.Equal(t, []string{"For deploys", `operator = "deny"`}, []string{deploy.Description, deploy.Rules})

	// Unsaved text outlives leaving the page, but not a logout.
	const text = "document.querySelector('textarea')?.value"
	openNew := func(section, button string) {
		b.click(section)
		b.click(button)
	}
	openNew("Policies", "New policy")
	b.write("textarea", "half a rule")
	openNew("Key/value", "New key")
	b.write("textarea", "half a value")
	openNew("Policies", "New policy")
	b.finds(text, "half a rule")
	openNew("Key/value", "New key")
	b.finds(text, "half a value")
	b.click("Log out")
	b.click("Log in")
	b.write("[name=secret]", managementSecret+kb.Enter)
	b.finds(text, "")
}

func TestASaveHappensOnce(t *testing.T) {
	t.Parallel()
	a := startGuardedServer(t)
	tokensNamed := func(description string) (n int) {
		tokens, _, err := a.Client().ACL().TokenList(nil)
		require.NoError(t, err)
		for _, token := range tokens {
			if token.Description == description {
				n++
			}
		}
		return n
	}
	link := newBadLink(t, a)
	b := newTab(t, a)
	b.root = link.URL
	b.logInAs(managementSecret, "/ui/dc1/tokens")
	typeToken := func(description string) {
		b.click("Tokens")
		b.click("New token")
		b.write("[name=Description]", description)
	}

	// A save that hangs says so, and is not sent again, even from a later visit to the page.
	typeToken("Impatient")
	writes, release := link.hold(t)
	b.press(kb.Enter + kb.Enter)
	b.click("Saving…")
	awaitThat(t, "the save is sent", func() bool { return writes.Load() > 0 })
	b.picture("token-saving")
	typeToken("")
	b.click("Saving…")
	release()
	b.sees("Accessor ID")
	require.EqualValues(t, 1, writes.Load())
	require.Equal(t, 1, tokensNamed("Impatient"))

	// A save whose reply is lost is recognized.
	link.loseReplies()
	typeToken("Unheard" + kb.Enter)
	b.sees("Unheard", "Accessor ID")
	require.Equal(t, 1, tokensNamed("Unheard"))

	// A first attempt that arrives after the retry makes nothing.
	deliverLate := link.delay()
	typeToken("Late" + kb.Enter)
	b.sees("may or may not be saved")
	b.picture("token-unanswered")
	link.mend()
	b.click("Save")
	b.sees("Late", "Accessor ID")
	require.Equal(t, http.StatusBadRequest, deliverLate())
	require.Equal(t, 1, tokensNamed("Late"))

	// One that arrives by itself is not blamed on someone else, and what was typed since is kept.
	_, err := a.Client().KV().Put(&api.KVPair{Key: "motd", Value: []byte("a")}, nil)
	require.NoError(t, err)
	b.open("/ui/dc1/kv/motd")
	deliverLate = link.delay()
	b.write("textarea", "b")
	b.click("Save")
	b.sees("may or may not be saved")
	b.write("textarea", "c")
	link.mend()
	require.Equal(t, http.StatusOK, deliverLate())
	b.sees("2 bytes", "unsaved", "!Someone else", "!may or may not")
	b.click("Save")
	b.sees("3 bytes", "!unsaved")
}

func awaitThat(t *testing.T, what string, holds func() bool) {
	t.Helper()
	testutil.Eventually(t, func() error {
		if !holds() {
			return errors.New("want that " + what)
		}
		return nil
	})
}

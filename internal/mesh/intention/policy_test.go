package intention

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/mesh/entry"
)

var web = Source{Name: "web"}

// rulesOf returns the rules of db. Each text is the body of a service-intentions entry.
func rulesOf(t testing.TB, defaultAllow bool, texts ...string) Rules {
	var entries []entry.Entry
	for _, text := range texts {
		e, err := entry.Parse("Kind = \"service-intentions\"\n" + text)
		require.NoError(t, err)
		entries = append(entries, e)
	}
	return RulesFor(entry.NewSet(entries...), "db", defaultAllow)
}

func compiled(t testing.TB, rules Rules) *Policy {
	p, err := Compile(rules, Normalization{})
	require.NoError(t, err)
	return p
}

// permitting returns a policy that gives web a list of permissions on db.
func permitting(t testing.TB, defaultAllow bool, permissions string) *Policy {
	return compiled(t, rulesOf(t, defaultAllow, `Name = "db"
		Sources = [{ Name = "web", Permissions = [`+permissions+`] }]`))
}

func get(t testing.TB, path string) *Request {
	normal, err := Normalization{}.Path(path)
	require.NoError(t, err)
	return &Request{Method: "GET", Host: "db.example", Path: normal, Header: http.Header{}}
}

func TestTheHighestPrecedenceDecides(t *testing.T) {
	pairs := [][2]string{{"web", "db"}, {"*", "db"}, {"web", "*"}, {"*", "*"}} // from the highest
	random := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		defaultAllow := random.IntN(2) == 0
		want, precedence := defaultAllow, 0
		sources := map[string]string{}
		for rank, pair := range slices.Backward(pairs) {
			if action := []string{"", "allow", "deny"}[random.IntN(3)]; action != "" {
				sources[pair[1]] += fmt.Sprintf(`{ Name = %q, Action = %q },`, pair[0], action)
				want, precedence = action == "allow", []int{9, 8, 6, 5}[rank]
			}
		}
		var texts []string
		for destination, list := range sources {
			texts = append(texts, fmt.Sprintf("Name = %q\nSources = [%s]", destination, list))
		}
		rules := rulesOf(t, defaultAllow, texts...)
		for _, p := range []*Policy{compiled(t, rules), compiled(t, rules.About(web))} {
			d := p.Connection(web)
			require.Equal(t, want, d.Allowed, texts)
			require.Equal(t, want, p.Admits(web), texts)
			require.Equal(t, d, p.Request(web, get(t, "/")), texts)
			if precedence != 0 {
				require.Equal(t, precedence, d.Intention.Precedence, texts)
			}
		}
	}
}

func TestOnlyTheExactCallerIsCovered(t *testing.T) {
	p := compiled(t, rulesOf(t, false, `Name = "db"
		Sources = [{ Name = "web", Action = "allow" }, { Name = "*", Peer = "east", Action = "allow" }]`))
	require.True(t, p.Connection(web).Allowed)
	require.True(t, p.Connection(Source{"any", "east"}).Allowed)
	require.False(t, p.Connection(Source{Name: "Web"}).Allowed)
	require.False(t, p.Connection(Source{"web", "west"}).Allowed)
}

func TestWithoutRulesNothingPasses(t *testing.T) {
	for _, p := range []*Policy{nil, compiled(t, Rules{}), compiled(t, Rules{DefaultAllow: true}.WithLocalDefault("deny"))} {
		require.False(t, p.Connection(web).Allowed || p.Admits(web) || p.Request(web, get(t, "/")).Allowed)
	}
	require.False(t, Rules{}.WithLocalDefault("allow").DefaultAllow)
}

func TestTheFirstMatchingPermissionDecidesAndThenTheDefault(t *testing.T) {
	const permissions = `
		{ Action = "deny", HTTP { PathExact = "/v1/secret" } },
		{ Action = "allow", HTTP { PathPrefix = "/v1/", Methods = ["GET"] } },
		{ Action = "allow", HTTP { PathRegex = "/items/[0-9]+|/ping" } }`
	for _, defaultAllow := range []bool{false, true} {
		p := permitting(t, defaultAllow, permissions)
		for path, want := range map[string]int{"/v1/secret": 1, "/v1/secrets": 2, "/items/7": 3, "/items/7/x": 0, "/x/ping": 0} {
			d := p.Request(web, get(t, path))
			require.Equal(t, want, d.Permission, path)
			require.Equal(t, want > 1 || want == 0 && defaultAllow, d.Allowed, path)
		}
		require.Zero(t, p.Request(web, &Request{Method: "POST", Path: "/v1/a"}).Permission)
		require.True(t, p.Admits(web))
		require.Equal(t, CauseNeedsHTTP, p.Connection(web).Cause)
		require.False(t, p.Connection(web).Allowed)
	}
	require.False(t, permitting(t, false, `{ Action = "deny", HTTP { PathPrefix = "/a" } }`).Admits(web))
}

func TestHeaders(t *testing.T) {
	for _, c := range []struct {
		condition      string
		values         []string
		allows, denies bool // whether a permission with that action matches
	}{
		{`Present = true`, []string{""}, true, true},
		{`Present = true`, nil, false, false},
		{`Exact = "a"`, []string{"A"}, false, false},
		{`Exact = "a", IgnoreCase = true`, []string{"A"}, true, true},
		{`Prefix = "ab"`, []string{"abc"}, true, true},
		{`Suffix = "ab"`, []string{"abc"}, false, false},
		{`Contains = "b"`, []string{"a", "b"}, true, true},
		{`Regex = "a|b"`, []string{"ab"}, false, false},
		{`Exact = "a", Invert = true`, nil, true, true},
		{`Exact = "a", Invert = true`, []string{"a"}, false, false},
		// Repeating a header neither earns an allowance nor escapes a denial.
		{`Exact = "a"`, []string{"b", "a"}, false, true},
		{`Prefix = "a"`, []string{"a", "b"}, false, true},
		{`Exact = "a", Invert = true`, []string{"a", "b"}, false, true},
	} {
		for action, want := range map[string]bool{"allow": c.allows, "deny": c.denies} {
			p := permitting(t, false, fmt.Sprintf(`{ Action = %q, HTTP { Header = [{ Name = "x-role", %s }] } }`, action, c.condition))
			d := p.Request(web, &Request{Path: "/", Header: http.Header{"X-Role": c.values}})
			require.Equal(t, want, d.Permission == 1, "%s %s %q", action, c.condition, c.values)
		}
	}
	for _, name := range []string{"host", ":authority"} {
		p := permitting(t, true, `{ Action = "deny", HTTP { Header = [{ Name = "`+name+`", Exact = "db.example" }] } }`)
		require.False(t, p.Request(web, get(t, "/")).Allowed, name)
	}
}

func TestTokens(t *testing.T) {
	p := compiled(t, rulesOf(t, true, `Name = "db"
		JWT { Providers = [{ Name = "okta" }, { Name = "auth0" }] }
		Sources = [{ Name = "web", Permissions = [
			{ Action = "deny", HTTP { PathPrefix = "/" }, JWT { Providers = [{ Name = "okta", VerifyClaims = [{ Path = ["sub"], Value = "guest" }] }] } },
			{ Action = "allow", HTTP { PathPrefix = "/admin" },
			  JWT { Providers = [{ Name = "okta", VerifyClaims = [{ Path = ["perms", "role"], Value = "admin" }] }] } },
			{ Action = "allow", HTTP { PathPrefix = "/" } },
		] }]`))
	decide := func(caller Source, path, provider string, claims map[string]any) Decision {
		request := get(t, path)
		request.Claims = func(asked string) (map[string]any, bool) { return claims, asked == provider }
		return p.Request(caller, request)
	}
	role := func(value any) map[string]any { return map[string]any{"perms": map[string]any{"role": value}} }

	require.True(t, decide(web, "/", "auth0", nil).Allowed)
	require.True(t, decide(web, "/admin", "okta", role("admin")).Allowed)
	require.True(t, decide(web, "/admin", "okta", role([]any{map[string]any{}, "admin"})).Allowed)
	require.False(t, decide(web, "/", "okta", map[string]any{"sub": "guest"}).Allowed)
	for _, d := range []Decision{
		decide(web, "/", "", nil),
		decide(web, "/admin", "okta", role("user")), // the wider permission after it does not help
		decide(web, "/admin", "okta", map[string]any{"perms": "admin"}),
		decide(web, "/admin", "auth0", role("admin")),
		decide(Source{Name: "other"}, "/", "", nil), // whom only the default policy allows
		p.Request(web, get(t, "/")),
	} {
		require.False(t, d.Allowed)
		require.Equal(t, CauseJWT, d.Cause)
	}
	require.False(t, p.Connection(Source{Name: "other"}).Allowed)
}

func TestTheWildcardsTokenIsForCallersThatTheServiceDoesNotName(t *testing.T) {
	rules := rulesOf(t, true, "Name = \"*\"\nJWT { Providers = [{ Name = \"okta\" }] }", "Name = \"db\"\nSources = [{ Name = \"web\", Action = \"allow\" }]")
	require.Equal(t, []string{"okta"}, rules.Providers())
	p := compiled(t, rules)
	require.True(t, p.Connection(web).Allowed)
	require.False(t, p.Connection(Source{Name: "other"}).Allowed)
}

func TestNames(t *testing.T) {
	for text, want := range map[string]Source{
		"web": web, "default/web": web, "default/default/web": web, "*/*": {Name: "*"}, "peer:east/web": {"web", "east"},
	} {
		got, err := ParseSource(text)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	for _, text := range []string{"", "default/", "team/web", "*/web", "a/b/c/d", "peer:east", "peer:/web"} {
		_, err := ParseSource(text)
		require.Error(t, err, text)
	}
}

const busyPermissions = `
	{ Action = "deny", HTTP { PathPrefix = "/admin" } },
	{ Action = "deny", HTTP { Header = [{ Name = "x-debug", Present = true }] } },
	{ Action = "allow", HTTP { PathPrefix = "/v1/", Methods = ["GET", "PUT"] } }`

func TestAnOrdinaryRequestAllocatesNothing(t *testing.T) {
	p, request := permitting(t, false, busyPermissions), get(t, "/v1/items/7")
	require.Zero(t, testing.AllocsPerRun(10, func() {
		request.Path, _ = Normalization{}.Path(request.Path)
		p.Request(web, request)
	}))
}

func BenchmarkRequest(b *testing.B) {
	p, request := permitting(b, false, busyPermissions), get(b, "/v1/items/7")
	for b.Loop() {
		request.Path, _ = Normalization{}.Path(request.Path)
		p.Request(web, request)
	}
}

package xds

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	rbac "github.com/envoyproxy/go-control-plane/envoy/config/rbac/v3"
	rbacfilter "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/rbac/v3"
	matcher "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	"github.com/stretchr/testify/require"

	"muster/internal/mesh/entry"
	"muster/internal/mesh/intention"
)

// A grpcCall is judged as gRPC's RBAC filter does it.
type grpcCall struct {
	uri, path string
	header    http.Header
}

func (c grpcCall) allowedBy(t *testing.T, rules intention.Rules) bool {
	var filter rbacfilter.RBAC
	require.NoError(t, accessFilter("x.consul", rules, &warnings{}).GetTypedConfig().UnmarshalTo(&filter))
	require.NoError(t, filter.ValidateAll())
	for _, policy := range filter.Rules.Policies {
		if slices.ContainsFunc(policy.Principals, c.isFrom) && slices.ContainsFunc(policy.Permissions, c.isIn) {
			return true
		}
	}
	return false
}

func (c grpcCall) isFrom(p *rbac.Principal) bool {
	switch {
	case p.GetNotId() != nil:
		return !c.isFrom(p.GetNotId())
	case p.GetAndIds() != nil:
		return !slices.ContainsFunc(p.GetAndIds().Ids, func(p *rbac.Principal) bool { return !c.isFrom(p) })
	}
	return textMatches(p.GetAuthenticated().PrincipalName, c.uri)
}

func (c grpcCall) isIn(p *rbac.Permission) bool {
	switch {
	case p.GetNotRule() != nil:
		return !c.isIn(p.GetNotRule())
	case p.GetOrRules() != nil:
		return slices.ContainsFunc(p.GetOrRules().Rules, c.isIn)
	case p.GetAndRules() != nil:
		return !slices.ContainsFunc(p.GetAndRules().Rules, func(p *rbac.Permission) bool { return !c.isIn(p) })
	case p.GetUrlPath() != nil:
		return textMatches(p.GetUrlPath().GetPath(), c.path)
	case p.GetHeader() != nil:
		values := c.header.Values(p.GetHeader().Name)
		return len(values) > 0 && textMatches(p.GetHeader().GetStringMatch(), strings.Join(values, ","))
	}
	return p.GetAny()
}

func textMatches(m *matcher.StringMatcher, text string) bool {
	switch {
	case m.GetSafeRegex() != nil:
		return regexp.MustCompile("^" + m.GetSafeRegex().Regex + "$").MatchString(text)
	case m.GetPrefix() != "":
		return strings.HasPrefix(text, m.GetPrefix())
	case m.GetSuffix() != "":
		return strings.HasSuffix(text, m.GetSuffix())
	case m.GetContains() != "":
		return strings.Contains(text, m.GetContains())
	}
	return text == m.GetExact()
}

func serviceURI(name string) string { return "spiffe://x.consul/ns/default/dc/dc2/svc/" + name }

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomRules(t *testing.T, random *rand.Rand, conditions []string) (intention.Rules, string) {
	var entries []entry.Entry
	var texts string
	for _, destination := range []string{"db", "*"} {
		var sources string
		for _, source := range []string{"web", "w.b", "*"} {
			permissions := ""
			for range 1 + random.IntN(4) {
				permissions += fmt.Sprintf(`{ Action = %q, %s },`, pick(random, "allow", "deny"), pick(random, conditions...))
			}
			bodies := []string{"", `Action = "allow"`, `Action = "deny"`, "Permissions = [" + permissions + "]"}
			if destination == "*" {
				bodies = bodies[:3]
			}
			if body := pick(random, bodies...); body != "" {
				sources += fmt.Sprintf("{ Name = %q, %s },\n", source, body)
			}
		}
		if sources != "" {
			text := fmt.Sprintf("Kind = \"service-intentions\"\nName = %q\nSources = [%s]\n", destination, sources)
			parsed, err := entry.Parse(text)
			require.NoError(t, err, text)
			entries, texts = append(entries, parsed), texts+text
		}
	}
	return intention.RulesFor(entry.NewSet(entries...), "db", random.IntN(2) == 0), texts
}

func TestAServerNeverAllowsMoreThanAProxyAndUsuallyTheSame(t *testing.T) {
	exact := []string{
		`HTTP { PathExact = "/a.A/Get" }`, `HTTP { PathPrefix = "/a.A/" }`, `HTTP { PathRegex = "/a.A/Put|/b.B/.*" }`,
		`HTTP { Methods = ["GET"] }`, `HTTP { Methods = ["POST"], PathPrefix = "/b" }`,
		`HTTP { Header = [{ Name = "X-Team", Present = true }] }`, `HTTP { Header = [{ Name = "x-team", Exact = "red" }] }`,
		`HTTP { Header = [{ Name = "x-team", Prefix = "r", Invert = true }] }`, `HTTP { Header = [{ Name = "x-team", Contains = "lu" }] }`,
		`HTTP { Header = [{ Name = "x-team", Present = true, Invert = true }] }`,
	}
	unsure := append(slices.Clone(exact), `HTTP { Header = [{ Name = "grpc-timeout", Present = true }] }`,
		`HTTP { Header = [{ Name = "Host", Exact = "db" }] }`, `HTTP { PathPrefix = "/a" }, JWT { Providers = [{ Name = "okta" }] }`)
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 400 {
		conditions, teams := exact, [][]string{nil, {""}, {"red"}, {"blue"}}
		if round%2 == 1 {
			conditions, teams = unsure, append(teams, []string{"red", "blue"}, []string{"red", "red"})
		}
		rules, texts := randomRules(t, random, conditions)
		proxy, err := intention.Compile(rules, intention.Normalization{})
		require.NoError(t, err)
		for range 5 {
			caller := pick(random, "web", "w.b", "other")
			call := grpcCall{serviceURI(caller), pick(random, "/a.A/Get", "/a.A/Put", "/b.B/Get"), http.Header{"X-Team": pick(random, teams...)}}
			want := proxy.Request(intention.Source{Name: caller}, &intention.Request{Method: "POST", Host: "db", Path: call.path, Header: call.header}).Allowed
			if got := call.allowedBy(t, rules); got != want && (got || round%2 == 0) {
				t.Fatalf("allowed is %v for %+v, by default %v, under\n%s", got, call, rules.DefaultAllow, texts)
			}
		}
	}
}

func TestOnlyThisMeshsServicesPassUnderDefaultAllow(t *testing.T) {
	open := intention.Rules{DefaultAllow: true}
	require.True(t, grpcCall{uri: serviceURI("web")}.allowedBy(t, open))
	for _, name := range []string{"", "server.dc1.consul", "spiffe://x.consul", "spiffe://xyconsul/ns/default/dc/dc1/svc/web"} {
		require.False(t, grpcCall{uri: name}.allowedBy(t, open), name)
	}
	open.JWT = &entry.JWTRequirement{}
	require.False(t, grpcCall{uri: serviceURI("web")}.allowedBy(t, open))
}

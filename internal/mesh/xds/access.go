package xds

import (
	"regexp"
	"slices"

	rbac "github.com/envoyproxy/go-control-plane/envoy/config/rbac/v3"
	rbacfilter "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/rbac/v3"
	hcm "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"

	"muster/internal/mesh/entry"
	"muster/internal/mesh/intention"
	"muster/internal/mesh/plan"
)

// accessFilter has a gRPC server allow what the rules do. Where gRPC cannot test a rule, the call is denied.
func accessFilter(trustDomain string, rules intention.Rules, warn *warnings) *hcm.HttpFilter {
	policies := map[string]*rbac.Policy{}
	allow := func(caller string, principal *rbac.Principal, deciding *intention.Intention) {
		if calls := allowedCalls(rules, deciding, warn); calls != nil {
			policies[caller] = &rbac.Policy{Principals: []*rbac.Principal{principal}, Permissions: []*rbac.Permission{calls}}
		}
	}
	// Agents' certificates lead to the same roots, so even the wildcard asks for a service's name.
	others := []*rbac.Principal{serviceNamed(trustDomain, `[^/]+`)}
	var wildcard *intention.Intention
	decided := map[string]bool{}
	intentions := slices.Clone(rules.Intentions)
	intention.Sort(intentions)
	for at := range intentions {
		i := &intentions[at]
		if i.Peer != "" || decided[i.Name] {
			continue
		}
		if i.Name == intention.Wildcard { // it covers every caller that is left
			wildcard = i
			break
		}
		decided[i.Name] = true
		caller := serviceNamed(trustDomain, regexp.QuoteMeta(i.Name))
		allow(i.Name, caller, i)
		others = append(others, &rbac.Principal{Identifier: &rbac.Principal_NotId{NotId: caller}})
	}
	allow(intention.Wildcard, &rbac.Principal{Identifier: &rbac.Principal_AndIds{AndIds: &rbac.Principal_Set{Ids: others}}}, wildcard)
	return httpFilter("intentions", &rbacfilter.RBAC{Rules: &rbac.RBAC{Action: rbac.RBAC_ALLOW, Policies: policies}})
}

// serviceNamed matches the services, in any datacenter, whose name matches an expression.
func serviceNamed(trustDomain, expression string) *rbac.Principal {
	uri := `spiffe://` + regexp.QuoteMeta(trustDomain) + `/ns/default/dc/[^/]+/svc/` + expression
	return &rbac.Principal{Identifier: &rbac.Principal_Authenticated_{Authenticated: &rbac.Principal_Authenticated{
		PrincipalName: stringMatcher(plan.TextMatch{Is: plan.Regex, Text: uri}),
	}}}
}

// allowedCalls returns the calls that an intention allows, or the default policy if it is nil.
// It returns nil if there are none.
func allowedCalls(rules intention.Rules, deciding *intention.Intention, warn *warnings) *rbac.Permission {
	if rules.JWT != nil || rules.WildcardJWT != nil && (deciding == nil || deciding.Destination == intention.Wildcard) {
		warn.addf("calls that need a JWT are denied: gRPC cannot verify one")
		return nil
	}
	switch {
	case deciding == nil:
		return everyCallIf(rules.DefaultAllow)
	case len(deciding.Permissions) == 0:
		return everyCallIf(deciding.Action == entry.Allow)
	}
	// The first permission that matches decides, so each one wraps the outcome of those after it.
	allowed := everyCallIf(rules.DefaultAllow)
	for _, permission := range slices.Backward(deciding.Permissions) {
		allows := permission.Action == entry.Allow
		if permission.JWT != nil {
			warn.addf("calls that need a JWT are denied: gRPC cannot verify one")
			allows = false
		}
		switch matched := matchingCalls(permission.HTTP, allows, warn); {
		case matched == nil:
		case allows:
			allowed = anyOf(matched, allowed)
		default:
			allowed = allOf(not(matched), allowed)
		}
	}
	return allowed
}

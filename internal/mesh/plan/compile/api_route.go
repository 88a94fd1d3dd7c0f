package compile

import (
	"cmp"
	"fmt"
	"strings"

	"muster/internal/mesh/chain"
	"muster/internal/mesh/entry"
	"muster/internal/mesh/plan"
)

// httpRoutes returns a route for each match of an http-route's rules.
func (b *builder) httpRoutes(gateway *entry.APIGateway, listener entry.APIGatewayListener, from *entry.HTTPRoute) (routes []plan.Route) {
	for i, rule := range from.Rules {
		route := b.ruleRoute(gateway, fmt.Sprintf("http-route:%s/%d", from.Name, i), rule)
		route.JWT = b.requirements(listener, rule)
		matches := rule.Matches
		if len(matches) == 0 {
			matches = []entry.HTTPMatch{{}}
		}
		for _, match := range matches {
			route.Match = ruleMatch(match)
			routes = append(routes, route)
		}
	}
	return routes
}

// ruleRoute shares a rule's requests between its services, and each one's between its splits.
func (b *builder) ruleRoute(gateway *entry.APIGateway, key string, rule entry.HTTPRouteRule) (route plan.Route) {
	total := 0
	for _, service := range rule.Services {
		total += max(service.Weight, 1)
	}
	filters := rule.Filters
	for i, service := range rule.Services {
		u := b.apiUpstream(gateway, fmt.Sprintf("%s/%d", key, i), service.Name, plan.HTTP, service.Limits)
		own := b.serviceRoute(u)
		for i, split := range own.Splits {
			own.Splits[i].Weight = weightOf(float64(split.Weight) / wholeWeight * float64(max(service.Weight, 1)) / float64(total))
		}
		addHeaderChanges(own.Splits, headerFilters(rule.Filters.Headers), headerFilters(rule.ResponseFilters.Headers))
		addHeaderChanges(own.Splits, headerFilters(service.Filters.Headers), headerFilters(service.ResponseFilters.Headers))
		if !b.charge([]plan.Route{own}) {
			break
		}
		route.Splits = append(route.Splits, own.Splits...)

		switch f := service.Filters; {
		case len(rule.Services) == 1:
			route.Timeout = own.Timeout
			filters.URLRewrite = cmp.Or(f.URLRewrite, filters.URLRewrite)
			filters.RetryFilter = cmp.Or(f.RetryFilter, filters.RetryFilter)
			filters.TimeoutFilter = cmp.Or(f.TimeoutFilter, filters.TimeoutFilter)
		case f.URLRewrite != nil || f.RetryFilter != nil || f.TimeoutFilter != nil:
			b.warn("%s: only the header filters of %q apply, since its rule has other services", key, service.Name)
		}
	}
	timeouts := valueOr(filters.TimeoutFilter, entry.TimeoutFilter{})
	route.Timeout, route.IdleTimeout = cmp.Or(timeouts.RequestTimeout, route.Timeout), timeouts.IdleTimeout
	route.PrefixRewrite = valueOr(filters.URLRewrite, entry.URLRewrite{}).Path
	route.Retry = retryOf(valueOr(filters.RetryFilter, entry.RetryFilter{}))
	return route
}

// serviceRoute leads to a service's splitter or resolver. The rule takes the place of its router.
func (b *builder) serviceRoute(u upstream) plan.Route {
	c := b.chainOf(u)
	if c == nil {
		return plan.Route{}
	}
	if !entry.IsHTTP(c.Protocol) {
		b.warn("an http-route cannot use %q, whose protocol is %s", c.Service, c.Protocol)
		return plan.Route{}
	}
	node := c.Nodes[c.Start]
	if node.Type == chain.RouterNode {
		b.warn("the service-router of %q does not apply to the requests of an http-route", c.Service)
		node = c.Nodes[node.Routes[len(node.Routes)-1].Next]
	}
	return b.routeThrough(u, c, node)
}

func headerFilters(filters []entry.HTTPHeaderFilter) (changes []plan.HeaderChange) {
	for _, filter := range filters {
		changes = append(changes, headerChanges(&filter)...)
	}
	return changes
}

// ruleMatch relies on the names of the comparisons, which are the same in an entry and a plan.
func ruleMatch(from entry.HTTPMatch) plan.RequestMatch {
	match := plan.RequestMatch{Path: plan.TextMatch{Is: plan.Prefix, Text: "/"}}
	if from.Path.Value != "" {
		match.Path = plan.TextMatch{Is: cmp.Or(plan.Comparison(from.Path.Match), plan.Prefix), Text: from.Path.Value}
	}
	if from.Method != "" {
		match.Methods = []string{strings.ToUpper(from.Method)}
	}
	for _, h := range from.Headers {
		match.Headers = append(match.Headers, plan.FieldMatch{Name: h.Name, Value: valueMatch(h.Match, h.Value), Invert: h.Invert})
	}
	for _, q := range from.Query {
		match.Query = append(match.Query, plan.FieldMatch{Name: q.Name, Value: valueMatch(q.Match, q.Value)})
	}
	return match
}

func valueMatch(comparison, value string) plan.TextMatch {
	if comparison == "present" {
		return plan.TextMatch{}
	}
	return plan.TextMatch{Is: plan.Comparison(comparison), Text: value}
}

// requirements returns the listener's override, and the rule's own requirement or else the
// listener's default.
func (b *builder) requirements(listener entry.APIGatewayListener, rule entry.HTTPRouteRule) (all []plan.JWTRequirement) {
	own := b.requirement(rule.Filters.JWT)
	if len(own.Providers) == 0 {
		own = b.requirement(listener.Default.Requirement())
	}
	for _, requirement := range []plan.JWTRequirement{b.requirement(listener.Override.Requirement()), own} {
		if len(requirement.Providers) > 0 {
			all = append(all, requirement)
		}
	}
	return all
}

func (b *builder) requirement(from *entry.APIGatewayJWTRequirement) (requirement plan.JWTRequirement) {
	for _, provider := range valueOr(from, entry.APIGatewayJWTRequirement{}).Providers {
		b.addJWTProvider(b.settings.Entries, provider.Name)
		wanted := plan.JWTProviderClaims{Name: provider.Name}
		for _, claim := range provider.VerifyClaims {
			wanted.Claims = append(wanted.Claims, plan.JWTClaim(*claim))
		}
		requirement.Providers = append(requirement.Providers, wanted)
	}
	return requirement
}

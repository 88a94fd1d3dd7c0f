package compile

import (
	"cmp"
	"fmt"
	"strings"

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

// ruleRoute shares a rule's requests between its services.
func (b *builder) ruleRoute(gateway *entry.APIGateway, key string, rule entry.HTTPRouteRule) (route plan.Route) {
	for i, service := range rule.Services {
		u := b.apiUpstream(gateway, fmt.Sprintf("%s/%d", key, i), service.Name, plan.HTTP, service.Limits)
		split := plan.Split{
			Weight: uint32(min(max(service.Weight, 1), wholeWeight)), Routes: b.serviceRoutes(u),
			PrefixRewrite: valueOr(cmp.Or(service.Filters.URLRewrite, rule.Filters.URLRewrite), entry.URLRewrite{}).Path,
		}
		for at := range split.Routes {
			applyFilters(&split.Routes[at], rule, service)
		}
		if len(split.Routes) == 0 {
			continue
		}
		if !b.charge(split.Routes) {
			break
		}
		route.Splits = append(route.Splits, split)
	}
	if len(route.Splits) == 1 && len(route.Splits[0].Routes) == 1 { // there is nothing to choose twice
		only := route.Splits[0]
		route = only.Routes[0]
		route.PrefixRewrite = only.PrefixRewrite
	}
	return route
}

// serviceRoutes returns the routes of a service's chain, or none if it cannot be used.
func (b *builder) serviceRoutes(u upstream) []plan.Route {
	c := b.chainOf(u)
	if c == nil {
		return nil
	}
	if !entry.IsHTTP(c.Protocol) {
		b.warn("an http-route cannot use %q, whose protocol is %s", c.Service, c.Protocol)
		return nil
	}
	return b.routes(u, c)
}

// applyFilters changes a route of a service's chain. The service's filters win over the rule's,
// and those over the chain's settings.
func applyFilters(route *plan.Route, rule entry.HTTPRouteRule, service entry.HTTPService) {
	addHeaderChanges(route.Splits, headerFilters(rule.Filters.Headers), headerFilters(rule.ResponseFilters.Headers))
	addHeaderChanges(route.Splits, headerFilters(service.Filters.Headers), headerFilters(service.ResponseFilters.Headers))
	if timeouts := cmp.Or(service.Filters.TimeoutFilter, rule.Filters.TimeoutFilter); timeouts != nil {
		route.Timeout, route.IdleTimeout = cmp.Or(timeouts.RequestTimeout, route.Timeout), cmp.Or(timeouts.IdleTimeout, route.IdleTimeout)
	}
	if retry := cmp.Or(service.Filters.RetryFilter, rule.Filters.RetryFilter); retry != nil {
		route.Retry = retryOf(*retry)
	}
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

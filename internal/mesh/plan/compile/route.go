package compile

import (
	"cmp"
	"math"
	"slices"
	"time"

	"muster/internal/mesh/chain"
	"muster/internal/mesh/entry"
	"muster/internal/mesh/plan"
)

// wholeWeight is the sum of a splitter's weights in a plan. It keeps a share of 0.01% of 0.01%.
const wholeWeight = 100_000_000

// routes returns the routes of a chain, and adds the clusters that they lead to.
func (b *builder) routes(u upstream, c *chain.Chain) []plan.Route {
	if b.tooLarge() {
		return nil
	}
	var routes []plan.Route
	start := c.Nodes[c.Start]
	if start.Type != chain.RouterNode {
		routes = append(routes, b.routeThrough(u, c, start))
	}
	for _, from := range start.Routes {
		route := b.routeThrough(u, c, c.Nodes[from.Next])
		if match := from.Definition.Match; match != nil && match.HTTP != nil {
			route.Match = requestMatch(match.HTTP)
		}
		if to := from.Definition.Destination; to != nil {
			route.PrefixRewrite, route.IdleTimeout = to.PrefixRewrite, to.IdleTimeout
			route.Timeout = cmp.Or(to.RequestTimeout, route.Timeout)
			route.Retry = retryOf(entry.RetryFilter{
				NumRetries: to.NumRetries, RetryOn: to.RetryOn,
				RetryOnStatusCodes: to.RetryOnStatusCodes, RetryOnConnectFailure: to.RetryOnConnectFailure,
			})
			addHeaderChanges(route.Splits, headerChanges(to.RequestHeaders), headerChanges(to.ResponseHeaders))
		}
		routes = append(routes, route)
	}
	b.charge(routes)
	return routes
}

// routeThrough returns a route that sends every request to a splitter or a resolver.
func (b *builder) routeThrough(u upstream, c *chain.Chain, node *chain.Node) plan.Route {
	splits := node.Splits
	if node.Type == chain.ResolverNode {
		splits = []chain.Split{{Weight: 100}}
	}
	var route plan.Route
	var timeouts []time.Duration
	for _, from := range splits {
		if from.Weight == 0 {
			continue
		}
		resolver := cmp.Or(c.Nodes[from.Next], node)
		split := plan.Split{Weight: weightOf(from.Weight / 100), Cluster: b.addCluster(u, c, resolver)}
		// The innermost split's changes come first, so that an outer one has the last word.
		for _, definition := range slices.Backward(from.Definitions) {
			split.RequestHeaders = append(split.RequestHeaders, headerChanges(definition.RequestHeaders)...)
			split.ResponseHeaders = append(split.ResponseHeaders, headerChanges(definition.ResponseHeaders)...)
		}
		route.Splits = append(route.Splits, split)
		timeouts = append(timeouts, resolver.Resolver.RequestTimeout)
	}
	if entry.IsHTTP(c.Protocol) {
		route.Timeout = longest(timeouts)
	}
	return route
}

func weightOf(fraction float64) uint32 { return max(uint32(math.Round(fraction*wholeWeight)), 1) }

// longest returns the timeout of a route whose splits have these. Zero is none, and so the longest.
func longest(timeouts []time.Duration) time.Duration {
	if len(timeouts) == 0 || slices.Contains(timeouts, 0) {
		return 0
	}
	return slices.Max(timeouts)
}

func retryOf(from entry.RetryFilter) plan.Retry {
	retry := plan.Retry{Count: int(from.NumRetries), On: from.RetryOn}
	if from.RetryOnConnectFailure && !slices.Contains(retry.On, "connect-failure") {
		retry.On = append(slices.Clone(retry.On), "connect-failure")
	}
	for _, status := range from.RetryOnStatusCodes {
		retry.StatusCodes = append(retry.StatusCodes, int(status))
	}
	if len(retry.On) == 0 && len(retry.StatusCodes) == 0 {
		return plan.Retry{}
	}
	retry.Count = max(retry.Count, 1)
	return retry
}

func headerChanges(from *entry.HTTPHeaderModifiers) []plan.HeaderChange {
	if from == nil || len(from.Add)+len(from.Set)+len(from.Remove) == 0 {
		return nil
	}
	return []plan.HeaderChange{plan.HeaderChange(*from)}
}

// addHeaderChanges puts changes after those that each split has.
func addHeaderChanges(splits []plan.Split, request, response []plan.HeaderChange) {
	for i, split := range splits {
		splits[i].RequestHeaders = slices.Concat(split.RequestHeaders, request)
		splits[i].ResponseHeaders = slices.Concat(split.ResponseHeaders, response)
	}
}

func requestMatch(from *entry.ServiceRouteHTTPMatch) plan.RequestMatch {
	match := plan.RequestMatch{Methods: from.Methods, Path: textMatch(from.PathExact, from.PathPrefix, "", from.PathRegex)}
	match.Path.IgnoreCase = from.CaseInsensitive && match.Path.Is != plan.Regex
	for _, h := range from.Header {
		match.Headers = append(match.Headers, plan.FieldMatch{Name: h.Name, Value: textMatch(h.Exact, h.Prefix, h.Suffix, h.Regex), Invert: h.Invert})
	}
	for _, q := range from.QueryParam {
		match.Query = append(match.Query, plan.FieldMatch{Name: q.Name, Value: textMatch(q.Exact, "", "", q.Regex)})
	}
	return match
}

func textMatch(exact, prefix, suffix, regex string) plan.TextMatch {
	switch {
	case exact != "":
		return plan.TextMatch{Is: plan.Exact, Text: exact}
	case prefix != "":
		return plan.TextMatch{Is: plan.Prefix, Text: prefix}
	case suffix != "":
		return plan.TextMatch{Is: plan.Suffix, Text: suffix}
	case regex != "":
		return plan.TextMatch{Is: plan.Regex, Text: regex}
	}
	return plan.TextMatch{}
}

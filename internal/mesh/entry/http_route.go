package entry

import (
	"cmp"
	"time"
)

// HTTPRoute sends the requests of an API gateway's listeners to services.
type HTTPRoute struct {
	Header
	Parents   []ResourceReference
	Hostnames []string
	Rules     []HTTPRouteRule
}

// HTTPRouteRule takes the requests that meet any of its matches, or all if it has none.
type HTTPRouteRule struct {
	Matches         []HTTPMatch
	Filters         HTTPFilters
	ResponseFilters HTTPResponseFilters
	Services        []HTTPService
}

// HTTPMatch matches a request that meets all of its conditions.
type HTTPMatch struct {
	Headers []HTTPHeaderMatch
	Method  string
	Path    HTTPPathMatch
	Query   []HTTPQueryMatch
}

// HTTPHeaderMatch is one condition on a header.
type HTTPHeaderMatch struct {
	Match  string // exact, prefix, suffix, present or regex
	Name   string
	Value  string
	Invert bool `json:",omitempty"`
}

// HTTPPathMatch is the condition on the path, if it has a Value.
type HTTPPathMatch struct {
	Match string // exact, prefix or regex; empty is prefix
	Value string
}

// HTTPQueryMatch is one condition on a query parameter.
type HTTPQueryMatch struct {
	Match string // exact, present or regex
	Name  string
	Value string
}

// HTTPFilters change or check a request.
type HTTPFilters struct {
	Headers       []HTTPHeaderFilter
	URLRewrite    *URLRewrite      `json:",omitempty"`
	RetryFilter   *RetryFilter     `json:",omitempty"`
	TimeoutFilter *TimeoutFilter   `json:",omitempty"`
	JWT           *JWTFilter       `json:",omitempty"`
	ExtProc       []map[string]any `json:",omitempty"` // refused
	ExtAuthz      *ExtAuthz        `json:",omitempty"`
}

// HTTPResponseFilters change a response.
type HTTPResponseFilters struct{ Headers []HTTPHeaderFilter }

// HTTPHeaderFilter changes headers.
type HTTPHeaderFilter = HTTPHeaderModifiers

// JWTFilter asks for a token.
type JWTFilter = APIGatewayJWTRequirement

// URLRewrite replaces the part of the path that was matched.
type URLRewrite struct{ Path string }

// RetryFilter says when a request is sent again.
type RetryFilter struct {
	NumRetries            uint32
	RetryOn               []string
	RetryOnStatusCodes    []uint32
	RetryOnConnectFailure bool
}

// TimeoutFilter bounds a request's time.
type TimeoutFilter struct {
	RequestTimeout time.Duration
	IdleTimeout    time.Duration
}

// HTTPService gets a share of a rule's requests.
type HTTPService struct {
	Name string
	Scope
	Weight          int // 0 counts as 1
	Filters         HTTPFilters
	ResponseFilters HTTPResponseFilters
	TLS             *GatewayServiceTLSConfig `json:",omitempty"`
	Limits          *UpstreamLimits          `json:",omitempty"`
}

// maxRouteWeight keeps the sum of a rule's weights within 32 bits.
const maxRouteWeight = 1_000_000

var _ = register[HTTPRoute](spec{kind: KindHTTPRoute, read: byMesh, write: byMesh})

func (e *HTTPRoute) normalize() { setDefaultKind(e.Parents, KindAPIGateway) }

func (e *HTTPRoute) validate() error {
	return cmp.Or(
		checkParents(e.Parents),
		each("Hostnames", e.Hostnames, func(name string) error { return checkHostname("", name) }),
		each("Rules", e.Rules, HTTPRouteRule.validate),
	)
}

func (r HTTPRouteRule) validate() error {
	return cmp.Or(
		each("Matches", r.Matches, HTTPMatch.validate),
		checkFilters(r.Filters, r.ResponseFilters),
		each("Services", r.Services, HTTPService.validate),
	)
}

func (s HTTPService) validate() error {
	switch {
	case s.Weight > maxRouteWeight:
		return invalid("Weight", "must be at most %d", maxRouteWeight)
	case len(s.Filters.JWT.providers()) > 0:
		return invalid("Filters.JWT", "is checked before a service is chosen: move it to the rule's Filters")
	}
	return cmp.Or(checkRouteService(s.Name, s.TLS, s.Limits), checkFilters(s.Filters, s.ResponseFilters))
}

func (m HTTPMatch) validate() error {
	if m.Method != "" {
		if err := checkMethod("Method", m.Method); err != nil {
			return err
		}
	}
	return cmp.Or(
		within("Path", m.Path.validate()),
		each("Headers", m.Headers, func(h HTTPHeaderMatch) error {
			return cmp.Or(checkMatchedHeader("Name", h.Name), checkMatch(h.Match, h.Value, "exact", "prefix", "suffix", "present", "regex"))
		}),
		each("Query", m.Query, func(q HTTPQueryMatch) error {
			return cmp.Or(checkName("Name", q.Name), checkMatch(q.Match, q.Value, "exact", "present", "regex"))
		}),
	)
}

func (p HTTPPathMatch) validate() error {
	if p.Match == "regex" {
		return checkRegex("Value", p.Value)
	}
	return cmp.Or(oneOf("Match", p.Match, "", "exact", "prefix", "regex"), checkPath("Value", p.Value))
}

func checkMatch(match, value string, allowed ...string) error {
	if match == "regex" {
		return checkRegex("Value", value)
	}
	return oneOf("Match", match, allowed...)
}

func checkFilters(request HTTPFilters, response HTTPResponseFilters) error {
	checkHeaders := func(filter HTTPHeaderFilter) error { return filter.validate() }
	retry := cmp.Or(request.RetryFilter, &RetryFilter{})
	switch {
	case len(request.ExtProc) > 0:
		return needsEnvoy("Filters.ExtProc")
	case request.ExtAuthz != nil && request.ExtAuthz.Enabled:
		return needsEnvoy("Filters.ExtAuthz")
	}
	return cmp.Or(
		each("Filters.Headers", request.Headers, checkHeaders),
		checkPathText("Filters.URLRewrite.Path", cmp.Or(request.URLRewrite, &URLRewrite{}).Path),
		within("Filters.RetryFilter", checkRetries(retry.RetryOn, retry.RetryOnStatusCodes)),
		within("Filters.JWT", request.JWT.validate()),
		each("ResponseFilters.Headers", response.Headers, checkHeaders),
	)
}

// References implements Entry.
func (e *HTTPRoute) References() []Key {
	keys := parentKeys(e.Parents)
	for _, rule := range e.Rules {
		keys = append(keys, rule.Filters.JWT.providers()...)
		for _, service := range rule.Services {
			keys = append(keys, ServiceKey(service.Name))
		}
	}
	return keys
}

// Check implements Entry.
func (e *HTTPRoute) Check(src Source) error {
	if err := checkProviders(src, e.References()); err != nil {
		return err
	}
	for _, rule := range e.Rules {
		for _, service := range rule.Services {
			if protocol := Protocol(src, service.Name); !IsHTTP(protocol) {
				return unresolved("it needs an HTTP protocol, but the service %q has %s", service.Name, protocol)
			}
		}
	}
	return checkAttached(src, e.Kind, e.Parents)
}

// Warnings implements Entry.
func (e *HTTPRoute) Warnings() []string {
	var w ignored
	for _, rule := range e.Rules {
		for _, service := range rule.Services {
			w.addHealthChecks(service.Limits.healthCheck())
		}
	}
	return w
}

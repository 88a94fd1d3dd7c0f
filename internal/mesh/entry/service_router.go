package entry

import (
	"cmp"
	"strings"
	"time"

	"muster/internal/acl"
)

// ServiceRouter sends a service's requests on by their path, headers, query and method.
type ServiceRouter struct {
	Header
	Routes []ServiceRoute `json:",omitempty"`
}

// ServiceRoute is one rule. The first that matches is used.
type ServiceRoute struct {
	Match       *ServiceRouteMatch       `json:",omitempty"`
	Destination *ServiceRouteDestination `json:",omitempty"`
}

// ServiceRouteMatch matches every request unless it has HTTP.
type ServiceRouteMatch struct {
	HTTP *ServiceRouteHTTPMatch `json:",omitempty"`
}

// ServiceRouteHTTPMatch matches a request that meets all of its conditions.
type ServiceRouteHTTPMatch struct {
	PathExact       string                            `json:",omitempty"`
	PathPrefix      string                            `json:",omitempty"`
	PathRegex       string                            `json:",omitempty"`
	CaseInsensitive bool                              `json:",omitempty"`
	Header          []ServiceRouteHTTPMatchHeader     `json:",omitempty"`
	QueryParam      []ServiceRouteHTTPMatchQueryParam `json:",omitempty"`
	Methods         []string                          `json:",omitempty"` // in upper case
}

// ServiceRouteHTTPMatchHeader is one condition on a header.
type ServiceRouteHTTPMatchHeader struct {
	Name    string
	Present bool   `json:",omitempty"`
	Exact   string `json:",omitempty"`
	Prefix  string `json:",omitempty"`
	Suffix  string `json:",omitempty"`
	Regex   string `json:",omitempty"`
	Invert  bool   `json:",omitempty"`
}

// ServiceRouteHTTPMatchQueryParam is one condition on a query parameter.
type ServiceRouteHTTPMatchQueryParam struct {
	Name    string
	Present bool   `json:",omitempty"`
	Exact   string `json:",omitempty"`
	Regex   string `json:",omitempty"`
}

// ServiceRouteDestination says where a request goes, and how.
type ServiceRouteDestination struct {
	Service       string `json:",omitempty"` // by default the router's own
	ServiceSubset string `json:",omitempty"`
	Scope
	PrefixRewrite         string               `json:",omitempty"`
	RequestTimeout        time.Duration        `json:",omitempty"`
	IdleTimeout           time.Duration        `json:",omitempty"`
	NumRetries            uint32               `json:",omitempty"`
	RetryOnConnectFailure bool                 `json:",omitempty"`
	RetryOnStatusCodes    []uint32             `json:",omitempty"`
	RetryOn               []string             `json:",omitempty"`
	RequestHeaders        *HTTPHeaderModifiers `json:",omitempty"`
	ResponseHeaders       *HTTPHeaderModifiers `json:",omitempty"`
}

var _ = register[ServiceRouter](spec{kind: KindServiceRouter, read: byName(acl.Service), write: byName(acl.Service)})

// HTTP returns the route's conditions, which are empty if it matches everything.
func (r ServiceRoute) HTTP() ServiceRouteHTTPMatch {
	if r.Match == nil || r.Match.HTTP == nil {
		return ServiceRouteHTTPMatch{}
	}
	return *r.Match.HTTP
}

func (e *ServiceRouter) normalize() {
	for _, route := range e.Routes {
		methods := route.HTTP().Methods
		for i, method := range methods {
			methods[i] = strings.ToUpper(method)
		}
	}
}

func (e *ServiceRouter) validate() error {
	return each("Routes", e.Routes, func(r ServiceRoute) error {
		match := r.HTTP()
		return cmp.Or(within("Match.HTTP", match.validate()), within("Destination", r.Destination.validate(match)))
	})
}

func (m ServiceRouteHTTPMatch) validate() error {
	if countTrue(m.PathExact != "", m.PathPrefix != "", m.PathRegex != "") > 1 {
		return invalid("", "may have only one of PathExact, PathPrefix and PathRegex")
	}
	return cmp.Or(
		checkPath("PathExact", m.PathExact),
		checkPath("PathPrefix", m.PathPrefix),
		checkRegex("PathRegex", m.PathRegex),
		each("Header", m.Header, ServiceRouteHTTPMatchHeader.validate),
		each("QueryParam", m.QueryParam, ServiceRouteHTTPMatchQueryParam.validate),
		checkMethods("Methods", m.Methods),
	)
}

func (h ServiceRouteHTTPMatchHeader) validate() error {
	if countTrue(h.Present, h.Exact != "", h.Prefix != "", h.Suffix != "", h.Regex != "") != 1 {
		return invalid("", "needs exactly one of Present, Exact, Prefix, Suffix and Regex")
	}
	return cmp.Or(checkMatchedHeader("Name", h.Name), checkRegex("Regex", h.Regex))
}

func (q ServiceRouteHTTPMatchQueryParam) validate() error {
	if countTrue(q.Present, q.Exact != "", q.Regex != "") != 1 {
		return invalid("", "needs exactly one of Present, Exact and Regex")
	}
	return cmp.Or(checkName("Name", q.Name), checkRegex("Regex", q.Regex))
}

func (d *ServiceRouteDestination) validate(match ServiceRouteHTTPMatch) error {
	switch {
	case d == nil:
		return nil
	case d.PrefixRewrite != "" && match.PathExact == "" && match.PathPrefix == "":
		return invalid("PrefixRewrite", "needs a match on PathExact or PathPrefix")
	}
	return cmp.Or(
		checkOptionalName("Service", d.Service),
		checkSubsetName("ServiceSubset", d.ServiceSubset),
		checkPathText("PrefixRewrite", d.PrefixRewrite),
		checkRetries(d.RetryOn, d.RetryOnStatusCodes),
		checkHeaderModifiers(d.RequestHeaders, d.ResponseHeaders),
	)
}

// References implements Entry.
func (e *ServiceRouter) References() (keys []Key) {
	for _, route := range e.Routes {
		if route.Destination != nil && route.Destination.Service != "" {
			keys = append(keys, ServiceKey(route.Destination.Service))
		}
	}
	return keys
}

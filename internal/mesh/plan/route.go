package plan

import "time"

// VirtualHost holds the routes for some host names.
type VirtualHost struct {
	// Domains are in lower case, and are matched against the request's host, first with its port
	// and then without. An exact name wins, then the longest pattern such as "*.example" or
	// "web.ingress.*", then "*". A request that matches no host or route gets status 404.
	Domains []string
	// Routes are tried in order.
	Routes []Route
}

// Route sends the requests that it matches to one of its splits.
type Route struct {
	Match RequestMatch `json:",omitzero"`
	// Splits share the traffic by weight. With none, a request gets status 503.
	Splits []Split
	// PrefixRewrite replaces the part of the path that an exact or prefix match covered.
	PrefixRewrite string `json:",omitzero"`
	// HostRewrite replaces the request's host.
	HostRewrite string `json:",omitzero"`
	// Timeout bounds the whole exchange, with its retries. IdleTimeout bounds a silence in it.
	Timeout     time.Duration `json:",omitzero"`
	IdleTimeout time.Duration `json:",omitzero"`
	Retry       Retry         `json:",omitzero"`
	// JWT lists requirements that must all be met. Only API gateways have them.
	JWT []JWTRequirement `json:",omitzero"`
}

// Split is one share of a route's traffic.
type Split struct {
	// Weight is above zero, and is relative to the sum of the route's weights.
	Weight uint32
	// Cluster is a key of Plan.Clusters. It is empty if there are Routes.
	Cluster string
	// Routes, which only an API gateway has, take the request on with its path rewritten. They bring
	// all their own timeouts, retries and header changes.
	Routes []Route `json:",omitzero"`
	// PrefixRewrite, if set, replaces the route's.
	PrefixRewrite string `json:",omitzero"`
	// RequestHeaders and ResponseHeaders are applied in order. They include the route's own.
	RequestHeaders  []HeaderChange `json:",omitzero"`
	ResponseHeaders []HeaderChange `json:",omitzero"`
}

// HeaderChange edits headers: first Remove, then Set, then Add.
type HeaderChange struct {
	Add    map[string]string `json:",omitzero"`
	Set    map[string]string `json:",omitzero"`
	Remove []string          `json:",omitzero"`
}

// Retry says when a request that may have reached an upstream is sent again.
type Retry struct {
	// Count is the most times that it is sent again.
	Count int
	// On holds a service-router's conditions, such as "5xx", "reset" and "connect-failure".
	On          []string `json:",omitzero"`
	StatusCodes []int    `json:",omitzero"`
}

// RequestMatch picks requests. Every field that is set must match.
type RequestMatch struct {
	Path    TextMatch    `json:",omitzero"`
	Methods []string     `json:",omitzero"`
	Headers []FieldMatch `json:",omitzero"`
	Query   []FieldMatch `json:",omitzero"`
}

// FieldMatch tests one header or query parameter. One that is absent matches only an inverted
// test of Any.
type FieldMatch struct {
	Name   string
	Value  TextMatch `json:",omitzero"`
	Invert bool      `json:",omitzero"`
}

// Comparison is a way to compare text.
type Comparison string

// The comparisons. A Regex is in RE2's syntax, and must match the whole text.
const (
	Any    Comparison = ""
	Exact  Comparison = "exact"
	Prefix Comparison = "prefix"
	Suffix Comparison = "suffix"
	Regex  Comparison = "regex"
)

// TextMatch tests a text. The zero value matches every text.
type TextMatch struct {
	Is         Comparison `json:",omitzero"`
	Text       string     `json:",omitzero"`
	IgnoreCase bool       `json:",omitzero"`
}

package proxy

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"muster/internal/mesh/plan"
)

// A hostTable finds the routes for a request's host.
type hostTable struct {
	exact map[string][]*route
	// patterns has the names with a wildcard, longest first, so that "*" is last.
	patterns []hostPattern
	// guarded says that some route requires a JWT.
	guarded bool
}

type hostPattern struct {
	prefix, suffix string
	routes         []*route
}

type route struct {
	*plan.Route
	matcher requestMatcher
	splits  []*split
	total   uint64 // of the splits' weights
}

type split struct {
	weight            uint64
	cluster           string
	request, response headerEdits
	prefixRewrite     string
	routes            []*route
}

func compileHosts(hosts []plan.VirtualHost) (hostTable, error) {
	t := hostTable{exact: map[string][]*route{}}
	for _, host := range hosts {
		routes := make([]*route, len(host.Routes))
		for at := range host.Routes {
			var err error
			if routes[at], err = compileRoute(&host.Routes[at]); err != nil {
				return hostTable{}, err
			}
			t.guarded = t.guarded || len(routes[at].JWT) > 0
		}
		domains := host.Domains
		if len(domains) == 0 {
			domains = []string{"*"}
		}
		for _, domain := range domains {
			if prefix, suffix, wild := strings.Cut(domain, "*"); wild {
				t.patterns = append(t.patterns, hostPattern{prefix, suffix, routes})
			} else if _, taken := t.exact[domain]; !taken {
				t.exact[domain] = routes
			}
		}
	}
	slices.SortStableFunc(t.patterns, func(a, b hostPattern) int {
		return cmp.Compare(len(b.prefix)+len(b.suffix), len(a.prefix)+len(a.suffix))
	})
	return t, nil
}

func compileRoute(spec *plan.Route) (*route, error) {
	matcher, err := compileRequestMatch(spec.Match)
	if err != nil {
		return nil, err
	}
	if hasBlank(spec.PrefixRewrite) || !httpguts.ValidHostHeader(spec.HostRewrite) {
		return nil, fmt.Errorf("cannot rewrite to the path %q and the host %q", spec.PrefixRewrite, spec.HostRewrite)
	}
	r := &route{Route: spec, matcher: matcher}
	for _, each := range spec.Splits {
		s := &split{weight: uint64(each.Weight), cluster: each.Cluster, prefixRewrite: each.PrefixRewrite}
		if hasBlank(each.PrefixRewrite) {
			return nil, fmt.Errorf("cannot rewrite to the path %q", each.PrefixRewrite)
		}
		for at := range each.Routes {
			inner, err := compileRoute(&each.Routes[at])
			if err != nil {
				return nil, err
			}
			s.routes = append(s.routes, inner)
		}
		if s.request, err = compileHeaderEdits(each.RequestHeaders); err != nil {
			return nil, err
		}
		if s.response, err = compileHeaderEdits(each.ResponseHeaders); err != nil {
			return nil, err
		}
		r.splits = append(r.splits, s)
		r.total += s.weight
	}
	return r, nil
}

func hasBlank(path string) bool {
	return strings.ContainsFunc(path, func(c rune) bool { return c <= ' ' })
}

// routesFor looks for the host with its port, and then without.
func (t *hostTable) routesFor(host string) []*route {
	if len(t.exact) == 0 && len(t.patterns) == 1 && t.patterns[0].matches("") {
		return t.patterns[0].routes
	}
	host = strings.ToLower(host)
	bare := host
	if at := strings.LastIndexByte(host, ':'); at > strings.LastIndexByte(host, ']') {
		bare = host[:at]
	}
	bare = strings.TrimSuffix(bare, ".")
	for _, name := range [...]string{host, bare} {
		if routes, found := t.exact[name]; found {
			return routes
		}
	}
	for _, pattern := range t.patterns {
		if pattern.matches(host) || pattern.matches(bare) {
			return pattern.routes
		}
	}
	return nil
}

func (p hostPattern) matches(host string) bool {
	fixed := len(p.prefix) + len(p.suffix)
	return fixed == 0 || len(host) > fixed && strings.HasPrefix(host, p.prefix) && strings.HasSuffix(host, p.suffix)
}

// find returns the first route that takes a request with this path, or nil.
func (t *hostTable) find(x *exchange, path string) *route {
	for _, r := range t.routesFor(x.request.Host) {
		if r.matcher.matches(x, path) {
			return r
		}
	}
	return nil
}

// only returns the one route of a TCP handler, or nil.
func (t *hostTable) only() *route {
	if routes := t.routesFor(""); len(routes) > 0 {
		return routes[0]
	}
	return nil
}

// chooseSplit returns nil if the route has none.
func (r *route) chooseSplit() *split {
	if r.total == 0 {
		return nil
	}
	at := 0
	for point := rand.Uint64N(r.total); point >= r.splits[at].weight; at++ {
		point -= r.splits[at].weight
	}
	return r.splits[at]
}

// rewrite puts a prefix in place of the part of a path that the route matched.
func (r *route) rewrite(path, prefix string) string {
	var rest string
	switch match := r.Match.Path; match.Is {
	case plan.Any:
		rest = strings.TrimPrefix(path, "/")
	case plan.Prefix:
		rest = path[len(match.Text):]
	}
	if strings.HasSuffix(prefix, "/") {
		rest = strings.TrimPrefix(rest, "/")
	}
	return prefix + rest
}

package httpapi

import (
	"net/http"
	"slices"
	"strings"

	"muster/internal/acl"
	"muster/internal/model"
)

// A route is one method and path, with its permission and its handler.
type route struct {
	// pattern is a method and a path. A path that ends in "/" takes anything after
	// it, as request.rest: keys and IDs may hold slashes and dots, so unlike
	// http.ServeMux nothing is cleaned or redirected.
	pattern string
	guard   guard
	handle  handler
}

// A handler returns the response's body: nil for none, raw for bytes as they are,
// and anything else as JSON.
type handler func(*request) (any, error)

// A guard is how a route is authorised. Every route must name one.
type guard struct {
	check  func(*request, *acl.Rights) error // run before the handler, with request.rights set
	remote bool
	public string
}

// byServers guards a route that only passes the caller's token to operations,
// which declare their own permissions.
var byServers = guard{remote: true}

// byHandler guards a route whose handler checks or filters with request.rights,
// because the permission depends on what is asked for.
var byHandler = guard{check: func(*request, *acl.Rights) error { return nil }}

// public marks a route that anyone may call, and says why.
func public(why string) guard { return guard{public: why} }

// needs guards a route with one permission. For the agent and node resources it
// is on this agent's name.
func needs(resource acl.Resource, access acl.Access) guard {
	return guard{check: func(r *request, rights *acl.Rights) error {
		name := ""
		if resource == acl.Agent || resource == acl.Node {
			name = r.api.NodeName
		}
		return rights.Require(resource, name, access)
	}}
}

// routes holds every route by path, then method.
var routes = map[string]map[string]*route{}

// register adds a feature's routes. Its result exists so that it can be called
// in a declaration.
func register(feature ...route) struct{} { //nolint:unparam
	for _, r := range feature {
		method, path, _ := strings.Cut(r.pattern, " ")
		if r.guard.check == nil && !r.guard.remote && r.guard.public == "" {
			panic("httpapi: route has no guard: " + r.pattern)
		}
		if routes[path] == nil {
			routes[path] = map[string]*route{}
		}
		if routes[path][method] != nil {
			panic("httpapi: route declared twice: " + r.pattern)
		}
		routes[path][method], routeLabels[&r] = &r, labelsOf(method, path)
	}
	return struct{}{}
}

// Routes returns every route's method and path, in order.
func Routes() (patterns []string) {
	for _, methods := range routes {
		for _, r := range methods {
			patterns = append(patterns, r.pattern)
		}
	}
	slices.Sort(patterns)
	return patterns
}

// maxRouteLength is longer than any route's path, and bounds the work of a match.
const maxRouteLength = 64

// match finds the routes for the exact path, or else for its longest prefix.
func match(path string) (methods map[string]*route, rest string) {
	prefix := path[:min(len(path), maxRouteLength)]
	for prefix != "" {
		if methods := routes[prefix]; methods != nil {
			return methods, path[len(prefix):]
		}
		prefix = prefix[:strings.LastIndexByte(prefix[:len(prefix)-1], '/')+1]
	}
	return nil, ""
}

// serve takes a request through the checks that all routes share.
func (r *request) serve() (_ any, err error) {
	var methods map[string]*route
	methods, r.rest = match(r.URL.Path)
	r.route = methods[r.Method]
	switch {
	case r.refusal != nil:
		return nil, r.refusal
	case methods == nil:
		return r.unrouted()
	case r.route == nil:
		return r.otherMethod(methods)
	}
	if err := r.admit(); err != nil {
		return nil, err
	}
	if check := r.route.guard.check; check != nil {
		if r.rights, err = r.api.Rights(r.Context(), r.token()); err != nil {
			return nil, err
		}
		if err := check(r, r.rights); err != nil {
			return nil, err
		}
	}
	if r.peer() != "" {
		return r.serveImported()
	}
	return r.route.handle(r)
}

func (r *request) otherMethod(methods map[string]*route) (any, error) {
	allowed := []string{http.MethodOptions}
	for _, method := range []string{http.MethodGet, http.MethodPut, http.MethodPost, http.MethodDelete} {
		if methods[method] != nil {
			allowed = append(allowed, method)
		}
	}
	r.w.Header().Set("Allow", strings.Join(allowed, ","))
	if r.Method == http.MethodOptions {
		return nil, nil
	}
	r.status = http.StatusMethodNotAllowed
	return nil, model.ErrInvalid.Errorf("method %s not allowed", r.Method)
}

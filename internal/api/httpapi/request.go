package httpapi

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/rpc"
	"muster/internal/view"
)

// maxBodySize bounds a JSON request body. Values and transactions have limits of their own.
const maxBodySize = 1 << 20

// maxDiscarded bounds what is read of a body that is refused as too large.
const maxDiscarded = 16 << 20

// A request is one HTTP request on its way through a route.
type request struct {
	*http.Request
	api      *API
	w        http.ResponseWriter
	settings *Settings
	refusal  error // set if it was refused before it was routed

	route  *route
	rest   string      // the path after the route's prefix
	query  url.Values  // the parameters
	rights *acl.Rights // set unless the guard is byServers or public
	status int         // set by a handler whose status is not the usual one
	sent   any         // what it asked of the servers, for the audit log
	// onResult, if set, sees the result of a read whose body may be shared, to set headers.
	onResult func(view.Result[any])
}

// admit parses the parameters and applies the restrictions that need no token.
func (r *request) admit() (err error) {
	// A key may be spelt untidily.
	blocked := func(prefix string) bool {
		return strings.HasPrefix(r.URL.Path, prefix) || strings.HasPrefix(tidy(r.URL.Path), prefix)
	}
	if slices.ContainsFunc(r.settings.BlockEndpoints, blocked) {
		return model.ErrDenied.Errorf("Endpoint is blocked by agent configuration")
	}
	if r.Method != http.MethodGet && !r.mayWrite() {
		return model.ErrDenied.Errorf("Access is restricted")
	}
	// Usually a script's stray line end, which would make a key that is hard to see or delete.
	if !r.settings.AllowUnprintable && strings.ContainsFunc(r.URL.Path, func(c rune) bool { return !unicode.IsPrint(c) }) {
		return model.ErrInvalid.Errorf("Invalid URL path: it has an unprintable character, which needs disable_http_unprintable_char_filter")
	}
	if r.URL.RawQuery != "" {
		// Dropping a malformed parameter could turn a check-and-set into a plain write.
		if r.query, err = url.ParseQuery(r.URL.RawQuery); err != nil {
			return model.ErrInvalid.Errorf("Invalid query string: %w", err)
		}
		if err := r.normalizeParams(); err != nil {
			return err
		}
	}
	for _, scope := range [...]struct{ param, header, feature string }{
		{"ns", "X-Consul-Namespace", "namespaces"},
		{"partition", "X-Consul-Partition", "admin partitions"},
	} {
		if name := cmp.Or(r.query.Get(scope.param), r.Header.Get(scope.header)); name != "" && name != "default" && name != "*" {
			return unsupported(scope.feature)
		}
	}
	if r.query.Get("sameness-group") != "" || r.query.Get("sg") != "" {
		return unsupported("sameness groups")
	}
	return nil
}

func (r *request) mayWrite() bool {
	if len(r.settings.AllowWritesFrom) == 0 {
		return true
	}
	from, err := netip.ParseAddrPort(r.RemoteAddr)
	if err != nil {
		return true // a Unix socket or this process: file permissions decide
	}
	return slices.ContainsFunc(r.settings.AllowWritesFrom, func(p netip.Prefix) bool { return p.Contains(from.Addr().Unmap()) })
}

// ownToken returns the token that the request itself brought, if any.
func (r *request) ownToken() string {
	if token := cmp.Or(r.query.Get("token"), r.Header.Get("X-Consul-Token")); token != "" {
		return token
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// token returns the token that the request acts under.
func (r *request) token() string {
	if token := r.ownToken(); token != "" {
		return token
	}
	return r.api.DefaultToken()
}

// datacenter returns the datacenter that the request is for.
func (r *request) datacenter() string {
	return strings.ToLower(cmp.Or(r.query.Get("dc"), r.query.Get("datacenter"), r.api.Datacenter))
}

// flag reports whether a parameter is present. A switch that is off is not: see normalizeParams.
func (r *request) flag(name string) bool { return r.query.Has(name) }

// number returns a parameter that is an unsigned integer, or nil if it is absent.
func (r *request) number(name string) (*uint64, error) {
	if !r.flag(name) {
		return nil, nil
	}
	n, err := strconv.ParseUint(r.query.Get(name), 10, 64)
	if err != nil {
		return nil, model.ErrInvalid.Errorf("Invalid %s: %q is not an unsigned integer", name, r.query.Get(name))
	}
	return &n, nil
}

// subject returns the rest of the path, which must not be empty. The error calls it what.
func (r *request) subject(what string) (string, error) {
	if r.rest == "" {
		return "", model.ErrInvalid.Errorf("Missing %s", what)
	}
	return r.rest, nil
}

// options returns the datacenter, token and consistency mode of the request.
func (r *request) options() (rpc.Options, error) {
	opts := rpc.Options{Datacenter: r.datacenter(), Token: r.token()}
	switch stale := r.flag("stale") || r.flag("max_stale"); {
	case stale && r.flag("consistent"):
		return opts, model.ErrInvalid.Errorf("Cannot specify ?stale with ?consistent, conflicting semantics.")
	case stale:
		opts.Mode = rpc.Stale
	case r.flag("consistent"):
		opts.Mode = rpc.Consistent
	}
	return opts, nil
}

// readBody returns the body, or model.ErrTooLarge if it has more than limit bytes.
func (r *request) readBody(limit int64) ([]byte, error) {
	// Terraform splits its state when it sees the words "too large".
	tooLarge := func(size int64) error {
		return model.ErrTooLarge.Errorf("Request body(%d bytes) too large, max size: %d bytes.", size, limit)
	}
	if r.Body == nil {
		return nil, nil
	}
	if r.ContentLength > limit {
		r.discardBody()
		return nil, tooLarge(r.ContentLength)
	}
	var data []byte
	var err error
	if r.ContentLength > 0 {
		// A KV value stays in memory for a long time, so its slice gets no spare capacity.
		data = make([]byte, r.ContentLength)
		_, err = io.ReadFull(r.Body, data)
	} else {
		data, err = io.ReadAll(http.MaxBytesReader(r.w, r.Body, limit))
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		r.discardBody()
		return nil, tooLarge(limit + 1)
	}
	if err != nil {
		return nil, model.ErrInvalid.Errorf("Cannot read the request body: %w", err)
	}
	return data, nil
}

// discardBody lets a caller finish sending. One that is cut off may see only a
// reset connection, and not the refusal.
func (r *request) discardBody() {
	if r.ContentLength <= maxDiscarded {
		_, _ = io.CopyN(io.Discard, r.Body, maxDiscarded) // the request is refused however this ends
	}
}

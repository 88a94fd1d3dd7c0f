package explain

import (
	"maps"
	"net/textproto"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"muster/internal/mesh/entry"
)

// A Request is one HTTP request to follow.
type Request struct {
	Method string
	Path   string // escaped, and without the query
	Query  string
	Header textproto.MIMEHeader // with Host among them
}

// matches tests a route's conditions as the proxy does.
func (r *Request) matches(m entry.ServiceRouteHTTPMatch) bool {
	path, exact, prefix := r.Path, m.PathExact, m.PathPrefix
	// As in the proxy, the part that matches is as long as the rule's, which a rewrite relies on.
	if rule := exact + prefix; m.CaseInsensitive && len(path) >= len(rule) && strings.EqualFold(path[:len(rule)], rule) {
		path = rule + path[len(rule):]
	}
	if !matchesText(path, exact, prefix, "", m.PathRegex) || len(m.Methods) > 0 && !slices.Contains(m.Methods, r.Method) {
		return false
	}
	for _, h := range m.Header {
		value, present := r.header(h.Name)
		matched := h.Invert && h.Present
		if present {
			matched = matchesText(value, h.Exact, h.Prefix, h.Suffix, h.Regex) != h.Invert
		}
		if !matched {
			return false
		}
	}
	query, _ := url.ParseQuery(r.Query) // it keeps the pairs that it can read
	for _, q := range m.QueryParam {
		if !query.Has(q.Name) || !matchesText(query.Get(q.Name), q.Exact, "", "", q.Regex) {
			return false
		}
	}
	return true
}

func (r *Request) header(name string) (value string, present bool) {
	switch name {
	case ":authority":
		name = "Host"
	case ":method":
		return r.Method, true
	case ":path":
		return strings.TrimSuffix(r.Path+"?"+r.Query, "?"), true
	}
	values := r.Header.Values(name)
	return strings.Join(values, ","), len(values) > 0
}

// matchesText applies the conditions that are not empty.
func matchesText(text, exact, prefix, suffix, regex string) bool {
	if regex != "" {
		matched, _ := regexp.MatchString("^(?:"+regex+")$", text) // a stored expression is valid
		return matched
	}
	return (exact == "" || text == exact) && strings.HasPrefix(text, prefix) && strings.HasSuffix(text, suffix)
}

// rewritten returns the request as a route sends it on.
func (r *Request) rewritten(route entry.ServiceRoute) *Request {
	if r == nil || route.Destination == nil || route.Destination.PrefixRewrite == "" {
		return r
	}
	next, match := *r, route.HTTP()
	next.Path = route.Destination.PrefixRewrite + r.Path[len(match.PathExact+match.PathPrefix):]
	return &next
}

// withHeaders returns the request after a change to its headers. Either may be nil.
func (r *Request) withHeaders(change *entry.HTTPHeaderModifiers) *Request {
	if r == nil || change == nil {
		return r
	}
	next := *r
	next.Header = textproto.MIMEHeader{}
	maps.Copy(next.Header, r.Header)
	for _, name := range change.Remove {
		next.Header.Del(name)
	}
	for name, value := range change.Set {
		next.Header.Set(name, value)
	}
	for name, value := range change.Add {
		name = textproto.CanonicalMIMEHeaderKey(name)
		next.Header[name] = append(slices.Clip(next.Header[name]), value)
	}
	return &next
}

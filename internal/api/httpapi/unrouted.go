package httpapi

import (
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"muster/internal/model"
)

// unsupportedPaths are the paths of Consul features that Muster lacks.
var unsupportedPaths = []struct {
	feature  string
	prefixes []string
}{
	{"a list of imported services apart from /v1/peerings", []string{"/v1/imported-services"}},
	{"namespaces", []string{"/v1/namespace"}},
	{"admin partitions", []string{"/v1/partition"}},
	{"network segments and areas", []string{"/v1/operator/segment", "/v1/operator/area"}},
	{"the ACL API from before Consul 1.4", []string{
		"/v1/acl/create", "/v1/acl/update", "/v1/acl/destroy/", "/v1/acl/info/", "/v1/acl/clone/", "/v1/acl/list", "/v1/acl/rules/",
	}},
}

// unrouted answers a request whose path has no route.
func (r *request) unrouted() (any, error) {
	if before, key, ok := strings.Cut(r.URL.Path, "/kv/"); ok && tidy(before) == "/v1" {
		return r.redirect("/v1/kv/" + key) // a key's spelling is for storedKey to judge
	}
	tidied := tidy(r.URL.Path)
	if tidied == "/" {
		return raw{textType, []byte("Muster agent. The web UI is off: set ui_config.enabled.")}, nil // load balancers probe it
	}
	for _, meant := range [...]string{tidied, tidied + "/"} {
		if methods, _ := match(meant); methods != nil {
			return r.redirect(meant)
		}
	}
	for _, u := range unsupportedPaths {
		if slices.ContainsFunc(u.prefixes, func(prefix string) bool { return strings.HasPrefix(tidied, prefix) }) {
			return nil, unsupported(u.feature)
		}
	}
	return nil, model.ErrNotFound.Errorf("Invalid URL path: not a recognized HTTP API endpoint")
}

// tidy drops empty and dot segments from a path, as Consul does by a redirect.
func tidy(given string) string {
	cleaned := path.Clean(given)
	if strings.HasSuffix(given, "/") && cleaned != "/" {
		return cleaned + "/"
	}
	return cleaned
}

// redirect uses 307, since clients answer Consul's 301 by turning a write into a GET.
func (r *request) redirect(to string) (any, error) {
	r.w.Header().Set("Location", (&url.URL{Path: to, RawQuery: r.URL.RawQuery}).String())
	r.status = http.StatusTemporaryRedirect
	return nil, nil
}

func unsupported(feature string) error {
	return model.ErrUnsupported.Errorf("not supported: Muster does not have %s", feature)
}

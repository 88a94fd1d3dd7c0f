package intention

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNoSpellingOfAHeaderGetsRoundADenial(t *testing.T) {
	withHeader := func(name, value string) Request {
		request := Request{Method: "GET", Path: "/", Header: http.Header{}}
		http.Header(request.Header).Add(name, value)
		return request
	}
	withHost := func(host string) Request { return Request{Method: "GET", Path: "/", Host: host} }
	for condition, c := range map[string]struct{ denied, allowed []Request }{
		`Name = "x-role", Exact = "admin"`: {
			[]Request{withHeader("X_Role", "admin"), withHeader("x.role", "admin"), withHeader("X-Role", "a, admin"), withHeader("X_Role", "admin,a")},
			[]Request{withHeader("X_Role", "guest"), withHeader("X_Roles", "admin"), withHeader("X-Role", "a, admins")},
		},
		`Name = "x_role", Present = true`: {
			[]Request{withHeader("X_Role", ""), withHeader("X-Role", "")}, []Request{withHeader("Role", "")},
		},
		`Name = "Host", Exact = "Admin.example"`: {
			[]Request{withHost("admin.example"), withHost("ADMIN.example:80"), withHost("admin.example."), withHost("admin.example.:")},
			[]Request{withHost("admin.example.com"), withHost("[::1]")},
		},
		`Name = ":authority", Regex = "a|admin[.].*[.]com"`: {
			[]Request{withHost("Admin.example.com:443"), withHost("A")}, []Request{withHost("www.example.com")},
		},
		`Name = ":method", Exact = "DELETE"`: {
			[]Request{{Method: "delete", Path: "/"}}, []Request{{Method: "GET", Path: "/"}},
		},
	} {
		for _, p := range []*Policy{
			permitting(t, true, fmt.Sprintf(`{ Action = "deny", HTTP { Header = [{ %s }] } }`, condition)),
			permitting(t, false, fmt.Sprintf(`{ Action = "allow", HTTP { Header = [{ %s, Invert = true }] } }`, condition)),
		} {
			for _, request := range c.denied {
				require.False(t, p.Request(web, &request).Allowed, "%s: %+v", condition, request)
			}
			for _, request := range c.allowed {
				require.True(t, p.Request(web, &request).Allowed, "%s: %+v", condition, request)
			}
		}
	}
}

func TestNoOtherSpellingOfAHeaderEarnsAnAllowance(t *testing.T) {
	p := permitting(t, false, `{ Action = "allow", HTTP { Header = [{ Name = "X-Tenant", Exact = "a" }] } }`)
	allowed := func(header http.Header) bool { return p.Request(web, &Request{Path: "/", Header: header}).Allowed }
	require.True(t, allowed(http.Header{"X-Tenant": {"a"}, "Trace_id": {"1"}}))
	require.False(t, allowed(http.Header{"X_tenant": {"a"}}))
	require.False(t, allowed(http.Header{"X-Tenant": {"a,b"}}))
	require.False(t, allowed(http.Header{"X-Tenant": {"a"}, "X_tenant": {"b"}}))
}

func TestADenialOfEveryPathCoversTheAsterisk(t *testing.T) {
	require.False(t, permitting(t, true, `{ Action = "deny", HTTP { PathPrefix = "/" } }`).Request(web, get(t, "*")).Allowed)
	require.True(t, permitting(t, true, `{ Action = "deny", HTTP { PathPrefix = "/a" } }`).Request(web, get(t, "*")).Allowed)
}

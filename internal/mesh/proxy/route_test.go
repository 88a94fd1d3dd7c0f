package proxy

import (
	"cmp"
	"net/http"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/mesh/plan"
)

func TestRequestMatches(t *testing.T) {
	t.Parallel()
	p := startProxy(t, plan.HTTP, named(t, "matched"))
	text := func(is plan.Comparison, text string) plan.TextMatch { return plan.TextMatch{Is: is, Text: text} }
	header := func(value plan.TextMatch, invert bool) plan.RequestMatch {
		return plan.RequestMatch{Headers: []plan.FieldMatch{{Name: "x-a", Value: value, Invert: invert}}}
	}
	for _, c := range []struct {
		match          plan.RequestMatch
		target, header string
		want           bool
	}{
		{plan.RequestMatch{Path: text(plan.Exact, "/a")}, "/a?b", "", true},
		{plan.RequestMatch{Path: text(plan.Exact, "/a")}, "/a/", "", false},
		{plan.RequestMatch{Path: text(plan.Prefix, "/a")}, "/x/../ab", "", true},
		{plan.RequestMatch{Path: text(plan.Prefix, "/a")}, "/A", "", false},
		{plan.RequestMatch{Path: plan.TextMatch{Is: plan.Prefix, Text: "/a", IgnoreCase: true}}, "/Ab", "", true},
		{plan.RequestMatch{Path: text(plan.Regex, "/a|/b")}, "/b", "", true},
		{plan.RequestMatch{Path: text(plan.Regex, "/a|/b")}, "/ab", "", false},
		{plan.RequestMatch{Methods: []string{"PUT", "GET"}}, "/", "", true},
		{plan.RequestMatch{Methods: []string{"PUT"}}, "/", "", false},
		{plan.RequestMatch{Query: []plan.FieldMatch{{Name: "q", Value: text(plan.Exact, "a b")}}}, "/?q=a%20b", "", true},
		{plan.RequestMatch{Query: []plan.FieldMatch{{Name: "q"}}}, "/?r", "", false},
		{header(text(plan.Suffix, "bc"), false), "/", "X-A: abc", true},
		{header(text(plan.Exact, "1,2"), false), "/", "X-A: 1\r\nX-A: 2", true},
		{header(text(plan.Exact, "1"), true), "/", "X-A: 2", true},
		{header(text(plan.Exact, "1"), true), "/", "", false},
		{header(plan.TextMatch{}, true), "/", "", true},
		{header(plan.TextMatch{}, false), "/", "X-A:", true},
	} {
		p.edit(func(d draft) { d.route.Match = c.match })
		got := p.get(c.target, cmp.Or(c.header, "X-Other: 1"))
		require.Equal(t, c.want, got.body == "matched", "%+v: %s", c, got.body)
		require.Equal(t, c.want, got.cause() != "no-route")
	}
}

func TestHostsAreMatchedFromTheMostExact(t *testing.T) {
	t.Parallel()
	p := startProxy(t, plan.HTTP)
	p.edit(func(d draft) {
		d.handler.Hosts = nil
		for _, domain := range []string{"*", "*.example", "web.ingress.*", "*.b.example", "a.example", "a.example:81"} {
			d.addCluster(domain, named(t, domain))
			d.handler.Hosts = append(d.handler.Hosts, plan.VirtualHost{Domains: []string{domain}, Routes: []plan.Route{{Splits: splitTo(domain)}}})
		}
	})
	for host, want := range map[string]string{
		"A.Example:80": "a.example", "a.example.": "a.example", "a.example:81": "a.example:81", "x.b.example:1": "*.b.example",
		"b.example": "*.example", "web.ingress.consul:8080": "web.ingress.*", "example": "*", "[::1]:80": "*",
	} {
		require.Equal(t, want, p.send("GET / HTTP/1.1\r\nHost: "+host+"\r\n\r\n").body, host)
	}
}

func TestRewrites(t *testing.T) {
	t.Parallel()
	p := startProxy(t, plan.HTTP, httpApp(t, mirror))
	for _, c := range []struct {
		is                        plan.Comparison
		match, with, target, want string
	}{
		{plan.Prefix, "/api", "/v2", "/api/x?y", "/v2/x?y"},
		{plan.Prefix, "/api", "/", "/api/x", "/x"},
		{plan.Prefix, "/api/", "/", "/api/", "/"},
		{plan.Exact, "/old", "/new", "/old?y", "/new?y"},
		{plan.Prefix, "/a", "/public/", "/a../secret", "bad-request: the path has a dot segment once it is rewritten\n"},
	} {
		p.edit(func(d draft) {
			d.route.Match.Path, d.route.PrefixRewrite = plan.TextMatch{Is: c.is, Text: c.match}, c.with
		})
		require.Equal(t, c.want, p.get(c.target).body)
	}
}

func TestHeaderChangesAndTraceHeaders(t *testing.T) {
	t.Parallel()
	p := startProxy(t, plan.HTTP, httpApp(t, mirror))
	p.edit(func(d draft) {
		d.route.HostRewrite = "other"
		d.route.Splits[0].RequestHeaders = []plan.HeaderChange{{
			Remove: []string{"gone"},
			Set:    map[string]string{"set": "100% of %DOWNSTREAM_REMOTE_ADDRESS_WITHOUT_PORT%", "content-length": "7"},
			Add:    map[string]string{"added": "2"},
		}}
		d.route.Splits[0].ResponseHeaders = []plan.HeaderChange{{Set: map[string]string{"reply": "yes"}, Remove: []string{"date"}}}
	})
	got := p.get("/", "Gone: 1", "Set: 1", "Added: 1", "traceparent: 00-1-2-01", "X-B3-TraceId: 3", "X-Request-Id: 4").Header
	require.Equal(t, http.Header{
		"Got-Host": {"other"}, "Got-Set": {"100% of 127.0.0.1"}, "Got-Added": {"1", "2"},
		"Got-Traceparent": {"00-1-2-01"}, "Got-X-B3-Traceid": {"3"}, "Got-X-Request-Id": {"4"},
		"Reply": {"yes"}, "Content-Length": {"1"}, "Content-Type": {"text/plain; charset=utf-8"},
	}, got)
}

func TestSplitsShareByWeightAndChangeOnAnOpenConnection(t *testing.T) {
	t.Parallel()
	p := startProxy(t, plan.HTTP, named(t, "stable"))
	client := newClient(t, plan.HTTP)
	require.Equal(t, "stable", p.post(client, nil).body)
	p.edit(func(d draft) {
		d.addCluster("canary", named(t, "canary"))
		d.route.Splits = []plan.Split{{Weight: 8000, Cluster: "up"}, {Weight: 2000, Cluster: "canary"}}
	})
	require.InDelta(t, 100, p.tally(500)["canary"], 60) // over six standard deviations
	p.edit(func(d draft) {
		d.route.Splits = splitTo("canary")
		delete(d.Clusters, "up")
	})
	require.Equal(t, "canary", p.post(client, nil).body)
}

func TestExposedPathTakesOnlyItsSources(t *testing.T) {
	t.Parallel()
	p := startProxy(t, plan.TCP, tcpApp(t, echo))
	for prefix, want := range map[string]bool{"127.0.0.0/8": true, "192.0.2.0/24": false} {
		p.edit(func(d draft) { d.handler.Match.Sources = []netip.Prefix{netip.MustParsePrefix(prefix)} })
		require.Equal(t, want, dialAndPing(p.address) == nil, prefix)
	}
}

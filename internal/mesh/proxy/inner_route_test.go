package proxy

import (
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/mesh/plan"
)

func TestASplitsOwnRoutesSeeTheRewrittenPath(t *testing.T) {
	t.Parallel()
	prefix := func(text string) plan.RequestMatch {
		return plan.RequestMatch{Path: plan.TextMatch{Is: plan.Prefix, Text: text}}
	}
	p := startProxy(t, plan.HTTP, httpApp(t, mirror))
	p.edit(func(d draft) {
		d.addCluster("admin", named(t, "admin"))
		d.route.Match, d.route.PrefixRewrite = prefix("/shop"), "/unused"
		d.route.Splits = []plan.Split{{Weight: 1, PrefixRewrite: "/", Routes: []plan.Route{
			{Match: prefix("/admin"), Splits: splitTo("admin")},
			{Match: prefix("/v1/"), PrefixRewrite: "/v2/", Splits: splitTo("up")},
		}}}
	})
	require.Equal(t, "admin", p.get("/shop/admin").body)
	require.Equal(t, "/v2/cart?a", p.get("/shop/v1/cart?a").body)
	require.Equal(t, 404, p.get("/shop/other").StatusCode)
	require.Equal(t, 400, p.get("/shop../admin").StatusCode)
}

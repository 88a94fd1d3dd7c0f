package proxy

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/mesh/plan"
)

func TestRoundRobinFollowsWeightsExactly(t *testing.T) {
	t.Parallel()
	p := startProxy(t, plan.HTTP, named(t, "a"), named(t, "b"), named(t, "c"))
	require.Equal(t, map[string]int{"a": 3, "b": 3, "c": 3}, p.tally(9))
	p.edit(func(d draft) { d.Endpoints["up"][0].Weight = 4 })
	require.Equal(t, map[string]int{"a": 8, "b": 2, "c": 2}, p.tally(12))
	p.edit(func(d draft) { d.cluster.Balancer.Policy = "random" })
	require.Len(t, p.tally(200), 3)
}

func TestLeastRequestAvoidsTheBusy(t *testing.T) {
	t.Parallel()
	p := startProxy(t, plan.HTTP, named(t, "busy"), named(t, "free"))
	p.edit(func(d draft) { d.cluster.Balancer = plan.Balancer{Policy: "least_request", ChoiceCount: 50} })
	p.config.Load().clusters["up"].tiers[0].members[0].active.Add(5)
	require.Equal(t, map[string]int{"free": 20}, p.tally(20))
}

func TestHashingMovesOnlyTheKeysOfALostEndpoint(t *testing.T) {
	t.Parallel()
	p := startProxy(t, plan.HTTP, named(t, "a"), named(t, "b"), named(t, "c"))
	p.edit(func(d draft) {
		d.cluster.Balancer = plan.Balancer{Policy: "maglev", Hash: []plan.HashSource{
			{Field: "header", Name: "x-user", Terminal: true}, {Field: "query_parameter", Name: "n"},
		}}
	})
	before, used := map[int]string{}, map[string]bool{}
	for user := range 60 {
		before[user] = p.get("/?n=1", fmt.Sprint("X-User: ", user)).body
		used[before[user]] = true
	}
	require.Len(t, used, 3)
	p.edit(func(d draft) { d.Endpoints["up"] = d.Endpoints["up"][1:] })
	for user, was := range before {
		if got := p.get("/?n=2", fmt.Sprint("X-User: ", user)).body; was != "a" {
			require.Equal(t, was, got)
		}
	}
}

func TestAffinityCookieIsMadeOnce(t *testing.T) {
	t.Parallel()
	p := startProxy(t, plan.HTTP, named(t, "a"), named(t, "b"), named(t, "c"))
	p.edit(func(d draft) {
		d.cluster.Balancer = plan.Balancer{Policy: "ring_hash", Hash: []plan.HashSource{{Field: "cookie", Name: "home", Cookie: &plan.Cookie{TTL: time.Minute}}}}
	})
	first := p.get("/")
	cookie := first.Cookies()[0]
	require.Equal(t, 60, cookie.MaxAge)
	for range 10 {
		got := p.get("/", "Cookie: home="+cookie.Value)
		require.Equal(t, first.body, got.body)
		require.Empty(t, got.Cookies())
	}
}

func TestFailover(t *testing.T) {
	t.Parallel()
	p := startProxy(t, plan.HTTP)
	got := p.get("/")
	require.Equal(t, http.StatusServiceUnavailable, got.StatusCode)
	require.Equal(t, "no-healthy-instance: db has no healthy instance", got.Header.Get(errorHeader))

	p.edit(func(d draft) {
		d.cluster.Targets = append(d.cluster.Targets, plan.Target{Endpoints: "dc2"})
		d.Endpoints["dc2"] = endpointsAt(named(t, "far"))
	})
	require.Equal(t, map[string]int{"far": 3}, p.tally(3))
	p.edit(func(d draft) { d.Endpoints["up"] = endpointsAt(named(t, "near")) })
	require.Equal(t, map[string]int{"near": 3}, p.tally(3))

	// All have died, and the catalog does not know yet.
	p.edit(func(d draft) {
		d.Endpoints["up"] = nil
		for range maxConnectAttempts - 1 {
			d.Endpoints["up"] = append(d.Endpoints["up"], endpointsAt(freeAddress(t))...)
		}
	})
	require.Equal(t, map[string]int{"far": 3}, p.tally(3))
}

func TestPassiveCheckEjectsWithinItsLimit(t *testing.T) {
	t.Parallel()
	failing := func(name string) string {
		return httpApp(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, name, http.StatusInternalServerError) })
	}
	for percent, remaining := range map[int]int{10: 2, 100: 1} {
		p := startProxy(t, plan.HTTP, failing("a"), failing("b"), named(t, "good"))
		p.edit(func(d draft) {
			d.cluster.PassiveCheck = plan.PassiveHealthCheck{MaxFailures: 2, EnforcingPercent: 100, MaxEjectionPercent: percent, BaseEjectionTime: time.Hour}
		})
		p.tally(12)
		p.edit(func(d draft) { d.cluster.ConnectTimeout++ }) // a new plan forgets nothing
		require.Len(t, p.tally(12), remaining)

		for _, e := range p.config.Load().clusters["up"].endpoints() {
			e.ejectedUntil.Store(1)
		}
		require.Len(t, p.tally(3), 3)
	}
}

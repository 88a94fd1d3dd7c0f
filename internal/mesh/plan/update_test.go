package plan

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/url"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/stretchr/testify/require"

	"muster/internal/model"
)

func randomParts[T any](r *rand.Rand, part func(n int) T) map[string]T {
	parts := map[string]T{}
	for range r.IntN(4) {
		parts[fmt.Sprint(r.IntN(3))] = part(r.IntN(2))
	}
	return parts
}

func randomPlan(r *rand.Rand) *Plan {
	return &Plan{
		Proxy:        Proxy{ID: fmt.Sprint(r.IntN(2))},
		Listeners:    randomParts(r, func(n int) *Listener { return &Listener{MaxConnections: n} }),
		Clusters:     randomParts(r, func(n int) *Cluster { return &Cluster{Passthrough: n == 1} }),
		Endpoints:    randomParts(r, func(n int) []Endpoint { return make([]Endpoint, n) }),
		Policies:     randomParts(r, func(int) *Policy { return &Policy{} }),
		Certificates: randomParts(r, func(n int) *Certificate { return &Certificate{KeyPEM: fmt.Sprint(n)} }),
	}
}

func TestAStreamOfUpdatesRebuildsEachPlan(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var sent, held *Plan
	for range 500 {
		next := randomPlan(r)
		text, err := json.Marshal(Diff(sent, next))
		require.NoError(t, err)
		var update Update
		require.NoError(t, json.Unmarshal(text, &update))

		before, rebuilt := held, update.Apply(held)
		require.Empty(t, cmp.Diff(next, rebuilt, cmpopts.EquateEmpty()))
		require.Empty(t, cmp.Diff(sent, before, cmpopts.EquateEmpty()), "Apply changed the plan before")
		require.True(t, Diff(next, next).Empty())
		for name, listener := range rebuilt.Listeners {
			if before != nil && cmp.Equal(listener, before.Listeners[name]) {
				require.Same(t, before.Listeners[name], listener)
			}
		}
		sent, held = next, rebuilt
	}
}

func TestARequestNamesExactlyOneProxy(t *testing.T) {
	for _, want := range []Request{
		{ProxyID: "a&b=c"},
		{SidecarFor: "web"},
		{Gateway: MeshGateway, Service: "gate"},
		{Definition: &Definition{Service: "web", Upstreams: []Upstream{{Name: "db", Address: ":1"}}}},
	} {
		got, err := ParseRequest(want.Query())
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	for _, text := range []string{"", "service=web", "proxy-id=a&sidecar-for=b", "definition=null", "definition={"} {
		query, _ := url.ParseQuery(text)
		_, err := ParseRequest(query)
		require.ErrorIs(t, err, model.ErrInvalid, text)
	}
}

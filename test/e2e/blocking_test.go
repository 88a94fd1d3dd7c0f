package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

func TestBlockingQueries(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 1, 1, harness.Config{"limits": harness.Config{"http_max_conns_per_client": 1000}})
	agent := cluster.Clients[0]
	client := agent.Client()

	t.Run("an empty result has an index and a leader", func(t *testing.T) {
		_, key, err := client.KV().Get("missing", nil)
		must(t, err)
		_, sessions, err := client.Session().List(nil)
		must(t, err)
		if key.LastIndex < 1 || sessions.LastIndex < 1 || !key.KnownLeader {
			t.Errorf("a missing key gave %+v, and no sessions %+v", key, sessions)
		}
	})

	t.Run("a service keeps its index when another changes", func(t *testing.T) {
		register := func(node, service string) {
			_, err := client.Catalog().Register(&api.CatalogRegistration{
				Node: node, Address: "127.0.0.9", Service: &api.AgentService{Service: service},
			}, nil)
			must(t, err)
		}
		register("one", "web")
		_, before, err := client.Health().Service("web", "", false, nil)
		must(t, err)
		register("two", "db")
		_, after, err := client.Health().Service("web", "", false, &api.QueryOptions{WaitIndex: before.LastIndex, WaitTime: 200 * time.Millisecond})
		must(t, err)
		if after.LastIndex != before.LastIndex {
			t.Errorf("the index went from %d to %d", before.LastIndex, after.LastIndex)
		}
	})

	for name, mode := range map[string]api.QueryOptions{
		"default": {}, "stale": {AllowStale: true}, "consistent": {RequireConsistent: true}, "cached": {UseCache: true},
	} {
		t.Run("a delete wakes a watcher of the prefix, in mode "+name, func(t *testing.T) {
			_, err := client.KV().Put(&api.KVPair{Key: name + "/key"}, nil)
			must(t, err)
			_, before, err := client.KV().List(name, &mode)
			must(t, err)
			deleted := make(chan error, 1)
			time.AfterFunc(50*time.Millisecond, func() {
				_, err := client.KV().Delete(name+"/key", nil)
				deleted <- err
			})
			mode.WaitIndex, mode.WaitTime = before.LastIndex, testutil.Patience
			pairs, after, err := client.KV().List(name, &mode)
			must(t, err)
			must(t, <-deleted)
			if len(pairs) != 0 || after.LastIndex <= before.LastIndex {
				t.Errorf("%d keys at index %d, after index %d", len(pairs), after.LastIndex, before.LastIndex)
			}
		})
	}

	t.Run("hanging up frees a query at once", func(t *testing.T) {
		const queries = 500
		idle := goroutines(t, agent)
		ctx, hangUp := context.WithCancel(t.Context())
		var open sync.WaitGroup
		for i := range queries {
			open.Go(func() {
				url := fmt.Sprintf("%s/v1/kv/watched/%d?index=1000000&wait=10m", agent.URL(), i%5)
				request, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
				if response, err := http.DefaultClient.Do(request); err == nil {
					t.Errorf("a query ended with %s", response.Status)
					response.Body.Close()
				}
			})
		}
		awaitGoroutines := func(wanted func(int) bool) {
			testutil.Eventually(t, func() error {
				if n := goroutines(t, agent); !wanted(n) {
					return fmt.Errorf("%d goroutines, from %d when idle", n, idle)
				}
				return nil
			})
		}
		awaitGoroutines(func(n int) bool { return n > idle+queries })
		hangUp()
		open.Wait()
		awaitGoroutines(func(n int) bool { return n < idle+queries/10 })
	})
}

func goroutines(t *testing.T, a *harness.Agent) int {
	t.Helper()
	self, err := a.Client().Agent().Self()
	must(t, err)
	n, err := strconv.Atoi(self["Stats"]["runtime"].(map[string]any)["goroutines"].(string))
	must(t, err)
	return n
}

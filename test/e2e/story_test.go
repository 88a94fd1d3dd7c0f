package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"
	"github.com/miekg/dns"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

// TestClusterStory is Muster's main job on five processes: discovery follows
// health, and no crash loses an acknowledged write.
func TestClusterStory(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, 2)
	host, reader := cluster.Clients[0], cluster.Clients[1]

	var broken atomic.Bool
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if broken.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	defer web.Close()
	must(t, host.Client().Agent().ServiceRegister(&api.AgentServiceRegistration{
		Name: "web", Port: 8080, Check: &api.AgentServiceCheck{HTTP: web.URL, Interval: "1s"},
	}))
	awaitWeb(t, reader, 1)
	broken.Store(true)
	awaitWeb(t, reader, 0)
	broken.Store(false)
	awaitWeb(t, reader, 1)

	// Writes are in flight at each kill.
	writes := startWriters(t, host, reader)
	writes.awaitMore(t)
	leader := cluster.Leader()
	leader.Kill()
	cluster.Leader()
	writes.awaitMore(t)
	awaitWeb(t, reader, 1)

	leader.Start()
	writes.awaitMore(t)
	for _, server := range cluster.Servers {
		server.Kill()
	}
	// With no server left, an agent still answers for itself.
	if services, err := host.Client().Agent().Services(); err != nil || services["web"] == nil {
		t.Errorf("the agent's own services: %v, %v", services, err)
	}

	cluster.Start()
	writes.awaitMore(t)
	writes.stop()
	for _, a := range cluster.Agents() {
		pairs, _, err := a.Client().KV().List("story/", &api.QueryOptions{RequireConsistent: true})
		must(t, err)
		stored := map[string]string{}
		for _, pair := range pairs {
			stored[pair.Key] = string(pair.Value)
		}
		for key := range writes.acknowledged.Range {
			if stored[key.(string)] != key {
				t.Fatalf("%s was acknowledged, but through %s it is %q", key, a.Name(), stored[key.(string)])
			}
		}
	}
	awaitWeb(t, reader, 1)
	broken.Store(true)
	awaitWeb(t, reader, 0)
}

// awaitWeb waits until HTTP and DNS both show this many healthy instances of web.
func awaitWeb(t *testing.T, a *harness.Agent, want int) {
	t.Helper()
	testutil.Eventually(t, func() error {
		entries, _, err := a.Client().Health().Service("web", "", true, nil)
		if err != nil {
			return err
		}
		reply, err := a.Lookup("web.service.consul", dns.TypeSRV)
		if err != nil {
			return err
		}
		if len(entries) != want || len(reply.Answer) != want {
			return fmt.Errorf("HTTP has %d instances and DNS %d, want %d", len(entries), len(reply.Answer), want)
		}
		if want == 0 {
			if reply.Rcode != dns.RcodeNameError {
				return fmt.Errorf("want NXDOMAIN, got %v", reply)
			}
			return nil
		}
		record := reply.Answer[0].(*dns.SRV)
		if entries[0].Node.Node != "client1" || record.Port != 8080 || record.Target != "client1.node.dc1.consul." {
			return fmt.Errorf("HTTP has %+v and DNS %v", entries[0].Node, record)
		}
		return nil
	})
}

// storyWriters keep writing new keys, and remember those acknowledged.
type storyWriters struct {
	acknowledged sync.Map
	counts       []atomic.Int64 // by agent
	stop         func()
}

func startWriters(t *testing.T, agents ...*harness.Agent) *storyWriters {
	w := &storyWriters{counts: make([]atomic.Int64, len(agents))}
	var stopped atomic.Bool
	var running sync.WaitGroup
	w.stop = func() {
		stopped.Store(true)
		running.Wait()
	}
	t.Cleanup(w.stop)
	for i, a := range agents {
		kv := a.Client().KV()
		running.Go(func() {
			for n := 0; !stopped.Load(); n++ {
				key := fmt.Sprintf("story/%d/%d", i, n)
				if _, err := kv.Put(&api.KVPair{Key: key, Value: []byte(key)}, nil); err == nil {
					w.acknowledged.Store(key, true)
					w.counts[i].Add(1)
				}
				time.Sleep(2 * time.Millisecond) // leave the processor to other tests
			}
		})
	}
	return w
}

// awaitMore waits until every agent has had further writes acknowledged.
func (w *storyWriters) awaitMore(t *testing.T) {
	t.Helper()
	for i := range w.counts {
		want := w.counts[i].Load() + 20
		testutil.Eventually(t, func() error {
			if got := w.counts[i].Load(); got < want {
				return fmt.Errorf("writer %d is stuck at %d writes", i, got)
			}
			return nil
		})
	}
}

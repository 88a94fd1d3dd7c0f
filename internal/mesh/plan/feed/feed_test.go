package feed

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/mesh/chain"
	"muster/internal/mesh/entry"
	"muster/internal/mesh/leaf"
	"muster/internal/mesh/plan"
	"muster/internal/mesh/plan/compile"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/view"
)

// fakeServers answers reads from memory. Every result has the same index, which each change raises.
type fakeServers struct {
	t       *testing.T
	mu      sync.Mutex
	index   uint64
	changed chan struct{}
	entries entry.Set
	// trouble is keyed by the service whose instances are read, or by an operation's name.
	trouble map[string]error
	blocked int // requests that are waiting for a change
}

var errSilence = errors.New("the request gets no answer")

func (f *fakeServers) Datacenter() string { return "dc1" }

func (f *fakeServers) change(edit func()) {
	f.mu.Lock()
	edit()
	f.index++
	close(f.changed)
	f.changed = make(chan struct{})
	f.mu.Unlock()
	synctest.Wait()
}

func (f *fakeServers) write(text string) {
	e, err := entry.Parse(text)
	require.NoError(f.t, err)
	f.change(func() { f.entries.Add(e) })
}

func (f *fakeServers) fail(key string, err error) { f.change(func() { f.trouble[key] = err }) }

func (f *fakeServers) Do(ctx context.Context, info op.Info, request rpc.Request) (rpc.Reply, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	trouble := func() error { return errors.Join(f.trouble[info.Name], f.trouble[fmt.Sprint(request.Body)]) }
	for ctx.Err() == nil && (request.Wait > 0 && request.Have.Index == f.index || errors.Is(trouble(), errSilence)) {
		changed := f.changed
		f.blocked++
		f.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		f.mu.Lock()
		f.blocked--
	}
	if err := errors.Join(ctx.Err(), trouble()); err != nil {
		return rpc.Reply{}, err
	}
	meta := rpc.Meta{KnownLeader: true, Version: rpc.Version{Index: f.index, AsOf: f.index}}
	return rpc.Reply{Meta: meta, Body: f.answer(request.Body)}, nil
}

func (f *fakeServers) answer(request any) any {
	switch request := request.(type) {
	case op.ProxyRequest:
		var settings op.ProxySettings
		for _, e := range f.entries {
			record, _ := entry.NewRecord(e) // it was validated
			settings.Entries = append(settings.Entries, record)
		}
		return settings
	case chain.Request:
		compiled, _ := chain.Compile(f.entries, request) // the tests write only valid chains
		return op.ChainReply{Chain: compiled}
	case string:
		return []model.Instance{{Node: &model.Node{Address: request}, Service: &model.Service{Port: 1, Weights: model.Weights{Passing: 1}}}}
	}
	return model.CARoots{{Active: true, TrustDomain: "td"}}
}

func (f *fakeServers) Follow(_ context.Context, request leaf.Request, update func(*leaf.Leaf, error)) {
	update(&leaf.Leaf{CertPEM: request.Service}, nil)
}

// A watcher follows the plan of web, which calls db.
type watcher struct {
	mu     sync.Mutex
	latest *plan.Plan
	beats  int
	ended  error
}

func start(t *testing.T) (*fakeServers, *Service) {
	servers := &fakeServers{t: t, index: 1, changed: make(chan struct{}), entries: entry.Set{}, trouble: map[string]error{}}
	views := view.New(servers)
	t.Cleanup(views.Close)
	return servers, New(Options{Agent: compile.Registration{Datacenter: "dc1"}, Views: views, Leaves: servers})
}

func watchWeb(t *testing.T, s *Service) *watcher {
	w := &watcher{}
	request := plan.Request{Definition: &plan.Definition{Service: "web", Listen: ":1", Upstreams: []plan.Upstream{{Name: "db"}}}}
	go func() {
		err := s.Stream(t.Context(), "token", request, func(update plan.Update) error {
			w.mu.Lock()
			defer w.mu.Unlock()
			if w.latest = update.Apply(w.latest); update.Empty() {
				w.beats++
			}
			return nil
		})
		w.mu.Lock()
		defer w.mu.Unlock()
		w.ended = err
	}()
	synctest.Wait()
	return w
}

// state shows where calls to db go, and how many intentions web has.
func (w *watcher) state() string {
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended != nil {
		return "ended: " + w.ended.Error()
	}
	cluster := w.latest.Clusters[w.latest.Listeners["upstream:db"].Handlers[0].Hosts[0].Routes[0].Splits[0].Cluster]
	var tiers [][]plan.Endpoint
	for _, target := range cluster.Targets {
		tiers = append(tiers, w.latest.Endpoints[target.Endpoints])
	}
	return fmt.Sprint(tiers, " ", len(w.latest.Policies["web"].Rules.Intentions))
}

const denial = `kind = "service-intentions" name = "web" sources = [{ name = "*", action = "deny" }]`

func TestARouteWaitsForItsEndpointsButADenialDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		servers, service := start(t)
		w := watchWeb(t, service)
		servers.fail("new", errSilence)
		servers.write(`kind = "service-resolver" name = "db" redirect { service = "new" }`)
		servers.write(denial)
		time.Sleep(time.Minute)
		require.Equal(t, "[[{tcp db:1 1}]] 1", w.state())
		servers.fail("new", nil)
		require.Equal(t, "[[{tcp new:1 1}]] 1", w.state())
	})
}

func TestASilentDatacenterDelaysAPlanOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		servers, service := start(t)
		w := watchWeb(t, service)
		servers.fail("far", errSilence)
		servers.write(`kind = "service-resolver" name = "db" failover { "*" { service = "far", datacenters = ["dc2"] } }`)
		require.Equal(t, "[[{tcp db:1 1}]] 0", w.state())
		time.Sleep(answerTimeout)
		require.Equal(t, "[[{tcp db:1 1}] []] 0", w.state())
		servers.fail("far", nil)
		require.Equal(t, "[[{tcp db:1 1}] [{tcp far:1 1}]] 0", w.state())
		servers.fail("far", model.ErrNoDatacenter)
		time.Sleep(time.Minute)
		require.Equal(t, "[[{tcp db:1 1}] [{tcp far:1 1}]] 0", w.state())
	})
}

func TestAnOutageKeepsTheLastPlanAndGivesNoPartialOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		servers, service := start(t)
		servers.fail("db", model.ErrNoLeader)
		require.Equal(t, "ended: No cluster leader", watchWeb(t, service).state())

		servers.fail("db", nil)
		w := watchWeb(t, service)
		servers.fail("db", model.ErrNoLeader)
		time.Sleep(time.Minute)
		require.Equal(t, "[[{tcp db:1 1}]] 0", w.state())
		require.Equal(t, int(time.Minute/plan.HeartbeatInterval), w.beats)
	})
}

func TestLostRightsTakeAwayWhatTheyGave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		servers, service := start(t)
		w := watchWeb(t, service)
		servers.fail(op.DiscoveryChain.Name, model.ErrInvalid)
		require.Equal(t, "[[{tcp db:1 1}]] 0", w.state(), "a chain that is broken for a moment takes nothing away")
		servers.fail("db", model.ErrDenied)
		require.Equal(t, "[[]] 0", w.state())
		servers.fail(op.GetProxySettings.Name, model.ErrDenied)
		require.Equal(t, "ended: Permission denied", w.state())
		require.Zero(t, service.Len())
	})
}

func TestProxiesShareTheirReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		servers, service := start(t)
		var watchers []*watcher
		for range 20 {
			watchers = append(watchers, watchWeb(t, service))
		}
		servers.write(denial)
		for _, w := range watchers {
			require.Equal(t, "[[{tcp db:1 1}]] 1", w.state())
		}
		require.Equal(t, 4, servers.blocked, "the roots, the settings, the chain and the instances")
	})
}

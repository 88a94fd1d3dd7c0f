package local

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"muster/internal/acl"
	"muster/internal/lib/pace"
	"muster/internal/lib/testutil"
	"muster/internal/model"
	"muster/internal/rpc"
	"muster/internal/state"
)

var (
	thisBoot = model.Boot{NodeID: "00000001-0000-0000-0000-000000000000", BootID: "boot"}
	anyone   = Caller{Rights: acl.Unrestricted}
)

// testCatalog is the real state with no network, and faults to switch on.
type testCatalog struct {
	log *state.Direct

	mu     sync.Mutex
	writes int
	down   bool
	silent bool   // calls get no answer
	denied string // a token whose writes are refused
	tokens map[string]string
}

func (c *testCatalog) change(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

func (c *testCatalog) reach(ctx context.Context) error {
	var down, silent bool
	c.change(func() { down, silent = c.down, c.silent })
	if silent {
		<-ctx.Done()
		return ctx.Err()
	}
	if !down {
		return nil
	}
	pace.Sleep(ctx, 7*time.Second)
	return model.ErrNoLeader
}

func (c *testCatalog) Read(ctx context.Context, _ string) (model.NodeDetail, error) {
	err := c.reach(ctx)
	return c.log.Store.Snapshot().NodeDetail(thisBoot.NodeID), err
}

func (c *testCatalog) Watch(ctx context.Context, _ func() string, name string, have rpc.Version) (model.NodeDetail, rpc.Version, error) {
	for {
		if err := c.reach(ctx); err != nil {
			return model.NodeDetail{}, rpc.Version{}, err
		}
		s := c.log.Store.Snapshot()
		if version := (rpc.Version{Index: s.LastIndex()}); version != have && name == "" {
			return s.NodeDetail(thisBoot.NodeID), version, nil
		} else if version != have {
			return s.NamedNodeDetail(name), version, nil
		}
		if !pace.Sleep(ctx, time.Second) {
			return model.NodeDetail{}, rpc.Version{}, ctx.Err()
		}
	}
}

func (c *testCatalog) Write(ctx context.Context, token string, changes Changes) error {
	if err := c.reach(ctx); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if token == c.denied {
		return model.ErrDenied
	}
	c.writes++
	for _, service := range changes.Services {
		c.tokens[service.ID] = token
	}
	_, err := state.SyncNode.Submit(ctx, c.log, state.NodeSync{
		Boot: thisBoot, Services: changes.Services, Checks: changes.Checks,
		RemoveServices: changes.RemoveServices, RemoveChecks: changes.RemoveChecks,
	})
	return err
}

// rig is a registry and its catalog under a clock that the test moves.
type rig struct {
	*Registry
	t       *testing.T
	catalog *testCatalog
	options Options
}

func rigged(t *testing.T, config Config, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, catalog: &testCatalog{log: &state.Direct{Store: state.NewStore()}, tokens: map[string]string{}}}
		r.must(state.Grant{Claims: []state.Granted{{
			Node:  model.Node{ID: thisBoot.NodeID, Name: "here", Address: "127.0.0.1"},
			Owner: model.Owner{Boot: thisBoot, Addr: netip.MustParseAddrPort("127.0.0.1:8301")},
			Was:   r.state().See(thisBoot.NodeID),
		}}}.Submit(t.Context(), r.catalog.log))
		never := make(chan struct{})
		r.options = Options{
			NodeName: "here", Dir: t.TempDir(), Logger: testutil.Logger(t), Catalog: r.catalog, UpdateInterval: 5 * time.Minute,
			Held:         func() (bool, <-chan struct{}) { return true, never },
			AgentToken:   func() string { return "agent" },
			DefaultToken: func(fromConfig bool) string { return map[bool]string{true: "file", false: "default"}[fromConfig] },
		}
		r.open(config)
		defer func() { r.must(r.Close()) }()
		test(r)
	})
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) open(config Config) {
	r.t.Helper()
	registry, err := Open(r.options, config)
	r.must(err)
	r.Registry = registry
	synctest.Wait()
}

func (r *rig) restart(downtime time.Duration, config Config) {
	r.t.Helper()
	r.must(r.Close())
	time.Sleep(downtime)
	r.open(config)
}

func (r *rig) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) state() *state.Snapshot { return r.catalog.log.Store.Snapshot() }

func (r *rig) writes() (n int) {
	r.catalog.change(func() { n = r.catalog.writes })
	return n
}

func (r *rig) register(def model.ServiceDefinition) {
	r.t.Helper()
	r.must(r.RegisterService(r.t.Context(), anyone, def, false))
}

func (r *rig) addCheck(id, serviceID string, probe model.Probe) {
	r.t.Helper()
	r.must(r.RegisterCheck(r.t.Context(), anyone, model.CheckDefinition{ID: id, ServiceID: serviceID, Probe: probe}))
}

func (r *rig) beat(id string, status model.Status, output string) {
	r.t.Helper()
	r.must(r.UpdateTTL(r.t.Context(), anyone, id, status, output))
}

// meddle writes to the catalog behind the agent's back.
func (r *rig) meddle(node string, service *model.Service, checks ...*model.Check) {
	r.t.Helper()
	_, err := state.Register.Submit(r.t.Context(), r.catalog.log, state.Registration{
		Node: model.Node{Name: node, Address: "127.0.0.2"}, SkipNodeUpdate: true, Service: service, Checks: checks,
	})
	r.must(err)
}

// expect compares the catalog's node with a list such as "web db service:web=passing".
func (r *rig) expect(want string) {
	r.t.Helper()
	synctest.Wait()
	var got []string
	detail := r.state().NodeDetail(thisBoot.NodeID)
	for _, service := range detail.Services {
		got = append(got, service.ID)
	}
	for _, check := range detail.Checks {
		if check.ID != model.SerfCheckID {
			got = append(got, check.ID+"="+string(check.Status))
		}
	}
	if strings.Join(got, " ") != want {
		r.t.Fatalf("the catalog has %q, want %q", strings.Join(got, " "), want)
	}
}

func (r *rig) expectOutput(checkID, want string) {
	r.t.Helper()
	synctest.Wait()
	if got := r.state().Check(thisBoot.NodeID, checkID).Output; got != want {
		r.t.Fatalf("the catalog has output %q for %s, want %q", got, checkID, want)
	}
}

func named(name string, probes ...model.Probe) model.ServiceDefinition {
	def := model.ServiceDefinition{Service: model.Service{Name: name}}
	for _, probe := range probes {
		def.Checks = append(def.Checks, model.CheckDefinition{Probe: probe})
	}
	return def
}

func files(services ...model.ServiceDefinition) Config { return Config{Services: services} }

func ttl(d time.Duration) model.Probe { return model.Probe{TTL: d} }

// listening returns a probe that passes until the listener is closed.
func listening(t *testing.T) (model.Probe, net.Listener) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return model.Probe{TCP: listener.Addr().String(), Interval: 10 * time.Second}, listener
}

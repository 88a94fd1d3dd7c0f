package leader

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"muster/internal/acl"
	"muster/internal/lib/testutil"
	"muster/internal/model"
	"muster/internal/server/lifecycle"
	"muster/internal/state"
)

// quietGossip lists what it is told to, and lets the boots that run answer probes.
type quietGossip struct {
	running sync.Map
	listed  atomic.Value
}

func (g *quietGossip) All() []model.Member {
	members, _ := g.listed.Load().([]model.Member)
	return members
}

func (*quietGossip) AskWhoLeft(context.Context, []string) ([]string, bool) { return nil, false }

func (*quietGossip) Changed() <-chan struct{} { return nil }

func (g *quietGossip) Probe(ctx context.Context, addr netip.AddrPort) (model.Boot, error) {
	if boot, ok := g.running.Load(addr); ok {
		return boot.(model.Boot), nil
	}
	<-ctx.Done()
	return model.Boot{}, ctx.Err()
}

func (g *quietGossip) start(name, digit string) model.Claim {
	claim := model.Claim{
		Node:   model.Node{ID: "aaaaaaaa-0000-0000-0000-00000000000" + digit, Name: name, Address: "10.0.0." + digit},
		BootID: "boot", Secret: "secret", Addr: netip.MustParseAddrPort("10.0.0." + digit + ":8301"),
	}
	g.running.Store(claim.Addr, claim.Boot())
	return claim
}

type noneAttached struct{ Attached }

func (noneAttached) Lead(*state.Snapshot) <-chan struct{}         { return make(chan struct{}) }
func (noneAttached) Follow()                                      {}
func (noneAttached) TakeChanges() map[string][]lifecycle.Sighting { return nil }

// leadNodes starts the duty, and has it grant the name "web" to the claim it returns.
func leadNodes(ctx context.Context, t *testing.T) (*Nodes, *quietGossip, model.Claim) {
	gossip, direct := &quietGossip{}, &state.Direct{Store: state.NewStore(), Now: time.Now()}
	nodes := NewNodes(NodesOptions{Store: direct.Store, Proposer: direct, Gossip: gossip, Attached: noneAttached{}, ReapAfter: time.Hour, Logger: testutil.Logger(t)})
	go nodes.Run(ctx)
	web := gossip.start("web", "1")
	if verdict, err := nodes.Claim(ctx, web, acl.Unrestricted); verdict.Outcome != model.ClaimGranted {
		t.Fatalf("got %+v, %v", verdict, err)
	}
	return nodes, gossip, web
}

func TestOpenClaimsGoOnToTheNextLeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leadership, depose := context.WithCancel(t.Context())
		defer depose()
		nodes, gossip, _ := leadNodes(leadership, t)
		time.AfterFunc(100*time.Millisecond, depose)
		for _, when := range []string{"while it is held", "afterwards"} {
			if _, err := nodes.Claim(t.Context(), gossip.start("web", "2"), acl.Unrestricted); !errors.Is(err, model.ErrNoLeader) {
				t.Errorf("a claim %s got %v", when, err)
			}
		}
	})
}

func TestForgetSparesANodeThatAnswersOrThatGossipHears(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		nodes, gossip, web := leadNodes(t.Context(), t)
		expect := func(node string, want error) {
			t.Helper()
			if err := nodes.Forget(t.Context(), node); !errors.Is(err, want) {
				t.Errorf("forgetting %s gave %v, want %v", node, err, want)
			}
		}
		expect("nobody", model.ErrNotFound)
		expect("WEB", model.ErrConflict)
		gossip.running.Delete(web.Addr)
		gossip.listed.Store([]model.Member{{Boot: web.Boot(), Status: model.MemberAlive}})
		expect("web", model.ErrConflict)
		gossip.listed.Store([]model.Member{})
		expect(web.Node.ID, nil)
		expect("web", model.ErrNotFound)
	})
}

package leader

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"muster/internal/acl"
	"muster/internal/lib/testutil"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/state"
)

// fakePrimary answers at once from its state.
type fakePrimary struct {
	state.Direct
	sent atomic.Int64 // records
}

func (p *fakePrimary) Do(_ context.Context, _ op.Info, request rpc.Request) (rpc.Reply, error) {
	s := p.Store.Snapshot()
	answer, err := op.GlobalACLs.Untyped.Answer(s, acl.Unrestricted, request.Body, request.Have.Index)
	set := answer.Reply.(model.ACLSet)
	p.sent.Add(int64(len(set.Policies) + len(set.Roles) + len(set.Tokens)))
	return rpc.Reply{Meta: rpc.Meta{Version: rpc.Version{Index: s.Index(state.TokensTopic())}}, Body: set, Delta: answer.Delta}, err
}

func newReplication(t *testing.T) (*fakePrimary, ACLReplicator) {
	primary, store := &fakePrimary{Direct: state.Direct{Store: state.NewStore()}}, state.NewStore()
	return primary, NewACLReplicator(Replication{
		Store: store, Proposer: &state.Direct{Store: store}, Router: primary,
		ACLs: true, Token: func() string { return "secret" }, Logger: testutil.Logger(t),
	}, true)
}

func storeACLs(t *testing.T, proposer state.Proposer, set model.ACLSet) {
	t.Helper()
	if _, err := state.CopyACLs.Submit(t.Context(), proposer, set); err != nil {
		t.Fatal(err)
	}
}

func globalACLs(store *state.Store) (records []string) {
	s := store.Snapshot()
	set := s.GlobalACLs(true)
	for _, p := range set.Policies {
		records = append(records, fmt.Sprintf("%s %x %s", p.ID, p.Hash, s.PolicyByName(p.Name).ID))
	}
	for _, r := range set.Roles {
		records = append(records, fmt.Sprintf("%s %x %s", r.ID, r.Hash, s.RoleByName(r.Name).ID))
	}
	for _, t := range set.Tokens {
		records = append(records, fmt.Sprintf("%s %x %s", t.SecretID, t.Hash, s.TokenBySecret(t.SecretID).AccessorID))
	}
	return records
}

// Few IDs, names and secrets, so that they are often reused and swapped.
func TestTheCopyFollowsAnyChanges(t *testing.T) {
	primary, replicator := newReplication(t)
	storeACLs(t, replicator.Proposer, model.ACLSet{Tokens: []*model.Token{{AccessorID: "own", SecretID: "own", Local: true}}})
	random := rand.New(rand.NewPCG(1, 2))
	pick := func() string { return fmt.Sprint(random.IntN(5)) }
	var have rpc.Version
	for step := range 3000 {
		var err error
		switch random.IntN(8) {
		case 0:
			storeACLs(t, primary, model.ACLSet{Policies: []*model.Policy{{ID: pick(), Name: pick()}}, Roles: []*model.Role{{ID: pick(), Name: pick()}}})
		case 1, 2, 3:
			storeACLs(t, primary, model.ACLSet{Tokens: []*model.Token{{AccessorID: pick(), SecretID: pick(), Local: random.IntN(4) == 0}}})
		case 4:
			storeACLs(t, primary, model.ACLSet{DeletedPolicies: []string{pick()}, DeletedRoles: []string{pick()}, DeletedTokens: []string{pick()}})
		case 5:
			_, err = state.Collect.Submit(t.Context(), primary, primary.Store.Snapshot().LastIndex()-random.Uint64N(3))
		default:
			have, err = replicator.follow(t.Context(), have, false)
			if got, want := globalACLs(replicator.Store), globalACLs(primary.Store); !slices.Equal(got, want) {
				t.Fatalf("step %d:\n%q\nwant\n%q", step, got, want)
			}
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if replicator.Store.Snapshot().Token("own") == nil {
		t.Error("the local token is gone")
	}
}

func TestReplicationSendsOnlyChangesAndResumesWithTheLead(t *testing.T) {
	primary, replicator := newReplication(t)
	var many model.ACLSet
	for i := range 768 { // several log entries
		many.Tokens = append(many.Tokens, &model.Token{AccessorID: fmt.Sprint(i), SecretID: fmt.Sprint(i)})
	}
	storeACLs(t, primary, many)
	arrives := func(name string) {
		t.Helper()
		storeACLs(t, primary, model.ACLSet{Policies: []*model.Policy{{ID: name, Name: name}}})
		testutil.Eventually(t, func() error {
			if status := replicator.Status(); !status.Running || status.ReplicatedIndex != primary.Store.Snapshot().LastIndex() {
				return fmt.Errorf("%+v", status)
			}
			return nil
		})
		if !slices.Equal(globalACLs(replicator.Store), globalACLs(primary.Store)) {
			t.Fatalf("the copy differs after %s", name)
		}
	}
	for term := range 2 {
		ctx, loseLead := context.WithCancel(t.Context())
		var leading sync.WaitGroup
		leading.Go(func() { Run(ctx, replicator.Run) })
		arrives(fmt.Sprint("first", term))
		primary.sent.Store(0)
		arrives(fmt.Sprint("second", term))
		if sent := primary.sent.Load(); sent != 1 {
			t.Errorf("%d records were sent for one change", sent)
		}
		loseLead()
		leading.Wait()
	}
}

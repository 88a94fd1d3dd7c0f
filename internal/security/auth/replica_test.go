package auth

import (
	"context"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"muster/internal/acl"
	"muster/internal/lib/testutil"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/state"
	"muster/internal/view"
)

// A secondary holds copies of three tokens that may write. In its primary, the one
// called "deleted" is gone and the others may only read.
type secondary struct {
	t                    *testing.T
	store                *state.Store
	marker               string
	stalled, primaryDown atomic.Bool
	fromState            *StateResolver
	stop                 func()
}

func newSecondary(t *testing.T) *secondary {
	s := &secondary{t: t, store: state.NewStore(), marker: filepath.Join(t.TempDir(), "stalled")}
	set := model.ACLSet{Policies: []*model.Policy{{ID: "p", Name: "p", Rules: `key_prefix "" { policy = "write" }`}}}
	for _, name := range []string{"kept", "deleted", "local"} {
		set.Tokens = append(set.Tokens, &model.Token{
			AccessorID: name, SecretID: name, Local: name == "local", Privileges: model.Privileges{Policies: []model.Link{{ID: "p"}}},
		})
	}
	if _, err := state.CopyACLs.Submit(t.Context(), &state.Direct{Store: s.store}, set); err != nil {
		t.Fatal(err)
	}
	s.start()
	return s
}

func (s *secondary) start() {
	views := view.New(s)
	tokens, _ := OpenTokens(nil, "")
	s.fromState = NewStateResolver(NewResolver(Options{
		Datacenter: "dc2", Primary: "dc1", TokenReplication: true, DownPolicy: "extend-cache", Tokens: tokens, Views: views,
	}), func() bool { return false })
	s.fromState.UseReplica(&Replica{Status: s.status, OnLag: func() {}, MarkerFile: s.marker, Logger: testutil.Logger(s.t)})
	ctx, cancel := context.WithCancel(s.t.Context())
	go s.fromState.WatchReplica(ctx)
	s.stop = func() { cancel(); views.Close() }
	s.t.Cleanup(func() { views.Close(); time.Sleep(time.Second) }) // for the request that is under way
}

func (s *secondary) status(_ context.Context, datacenter string) (model.ReplicationStatus, error) {
	status := model.ReplicationStatus{Running: true, LastSuccess: time.Now()}
	if datacenter == "dc1" && s.primaryDown.Load() {
		return status, model.ErrUnreachable
	}
	if s.stalled.Load() || s.primaryDown.Load() {
		status.LastError = status.LastSuccess
	}
	return status, nil
}

func (s *secondary) Datacenter() string { return "dc2" }

func (s *secondary) Do(_ context.Context, _ op.Info, request rpc.Request) (rpc.Reply, error) {
	time.Sleep(min(request.Wait, 100*time.Millisecond))
	switch {
	case s.primaryDown.Load():
		return rpc.Reply{}, model.ErrUnreachable
	case request.Token != "kept":
		return rpc.Reply{}, model.ErrUnknownToken
	}
	rules := []acl.Rule{{Target: acl.Target{Resource: acl.Key, Prefix: true}, Access: acl.Read}}
	return rpc.Reply{Body: &acl.Grant{Sets: []acl.RuleSet{{Rules: rules}}}}, nil
}

// expect says what the tokens kept, deleted and local may do after a while.
func (s *secondary) expect(after time.Duration, want ...string) {
	s.t.Helper()
	time.Sleep(after)
	for i, secret := range []string{"kept", "deleted", "local"} {
		if got := describe(s.fromState.RightsIn(s.store.Snapshot(), secret)); got != want[i] {
			s.t.Errorf("%s: %s, want %s", secret, got, want[i])
		}
	}
}

func TestAStalledCopyDefersToThePrimaryUntilItCatchesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSecondary(t)
		s.expect(time.Minute, "writes", "writes", "writes")
		s.stalled.Store(true)
		s.expect(time.Second, "reads", "refused", "writes")
		s.primaryDown.Store(true)
		s.expect(time.Minute, "reads", "refused", "writes")
		s.stop()
		s.start()
		s.expect(0, "refused", "refused", "writes")

		s.primaryDown.Store(false)
		s.stalled.Store(false)
		s.expect(time.Second, "writes", "writes", "writes")
		s.stop()
		s.start()
		s.expect(0, "writes", "writes", "writes")
	})
}

func TestOnlyALongStallBeforeAnOutageOutdatesTheCopy(t *testing.T) {
	for stall, want := range map[time.Duration]string{0: "writes", 2 * time.Second: "writes", 2 * outdatedAfter: "refused"} {
		synctest.Test(t, func(t *testing.T) {
			s := newSecondary(t)
			s.stalled.Store(true)
			time.Sleep(stall)
			s.primaryDown.Store(true)
			s.expect(time.Minute, want, want, "writes")
		})
	}
}

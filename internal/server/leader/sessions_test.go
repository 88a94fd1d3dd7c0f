package leader

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"muster/internal/lib/testutil"
	"muster/internal/model"
	"muster/internal/state"
)

type expiryFixture struct {
	*SessionExpiry
	t      *testing.T
	direct *state.Direct
	down   atomic.Bool // whether the duty's proposals fail
}

func (f *expiryFixture) Propose(ctx context.Context, p state.Proposal) (any, error) {
	if f.down.Load() {
		return nil, model.ErrUncertain
	}
	return f.direct.Propose(ctx, p)
}

func newExpiryFixture(t *testing.T) *expiryFixture {
	f := &expiryFixture{t: t, direct: &state.Direct{Store: state.NewStore()}}
	f.SessionExpiry = &SessionExpiry{Store: f.direct.Store, Proposer: f, Logger: testutil.Logger(t)}
	if _, err := state.Register.Submit(t.Context(), f.direct, state.Registration{Node: model.Node{Name: "a"}}); err != nil {
		t.Fatal(err)
	}
	return f
}

func (f *expiryFixture) lead() context.CancelFunc {
	ctx, cancel := context.WithCancel(f.t.Context())
	go f.Run(ctx)
	return cancel
}

func (f *expiryFixture) create(id, ttl string) *model.Session {
	if _, err := state.CreateSession.Submit(f.t.Context(), f.direct, model.Session{ID: id, Node: "a", TTL: ttl}); err != nil {
		f.t.Fatal(err)
	}
	return f.Store.Snapshot().Session(id)
}

func (f *expiryFixture) after(pause time.Duration, want string) {
	f.t.Helper()
	time.Sleep(pause)
	synctest.Wait()
	got := ""
	for _, session := range f.Store.Snapshot().Sessions() {
		got += session.ID
	}
	if got != want {
		f.t.Fatalf("after %v the sessions are %q, want %q", pause, got, want)
	}
}

func TestSessionsLastTwiceTheirTTLFromEachRenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newExpiryFixture(t)
		f.lead()
		f.create("a", "")
		f.create("b", "0s")
		f.create("c", "1h")
		f.after(time.Second, "abc")
		renewed := f.create("d", "10s")
		f.create("e", "10s")
		f.after(19*time.Second, "abcde")
		if !f.Renew(renewed) {
			t.Fatal("the renewal was refused")
		}
		f.after(2*time.Second, "abcd")
		f.after(17*time.Second, "abcd")
		f.after(2*time.Second, "abc")
		f.after(2*time.Hour, "ab")
	})
}

func TestANewLeaderOrARestoreNeverEndsASessionEarly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newExpiryFixture(t)
		stepDown := f.lead()
		f.create("a", "10s")
		f.after(19*time.Second, "a")
		stepDown()
		f.lead()
		f.after(19*time.Second, "a")
		saved := f.Store.Snapshot()
		f.after(2*time.Second, "")

		f.Store.Replace(saved)
		if _, err := state.StartHistory.Submit(t.Context(), f.direct, state.HistoryStart{ID: "restored"}); err != nil {
			t.Fatal(err)
		}
		f.after(19*time.Second, "a")
		f.after(2*time.Second, "")
	})
}

func TestASessionWhoseEndMayBeInTheLogCannotBeRenewed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newExpiryFixture(t)
		f.down.Store(true)
		f.lead()
		session := f.create("a", "10s")
		f.after(21*time.Second, "a")
		if f.Renew(session) {
			t.Error("the renewal was granted")
		}
		f.down.Store(false)
		f.after(2*time.Second, "")
	})
}

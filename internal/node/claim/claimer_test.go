package claim

import (
	"context"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"muster/internal/model"
	"muster/internal/rpc"
)

type reply struct {
	verdict model.Verdict
	err     error
}

// fixture plays the servers to a running Claimer, one answer at a time.
type fixture struct {
	*Claimer
	t        *testing.T
	replies  chan reply
	holdings chan Holding

	mu      sync.Mutex
	claims  []model.Claim
	waiting []bool
	logs    strings.Builder
}

func (f *fixture) Claim(ctx context.Context, claim model.Claim) (model.Verdict, error) {
	f.mu.Lock()
	f.claims = append(f.claims, claim)
	f.mu.Unlock()
	select {
	case r := <-f.replies:
		return r.verdict, r.err
	case <-ctx.Done():
		return model.Verdict{}, ctx.Err()
	}
}

func (f *fixture) Await(ctx context.Context, _ model.Boot, _ Holding) (Holding, error) {
	select {
	case h := <-f.holdings:
		return h, nil
	case <-ctx.Done():
		return Holding{}, ctx.Err()
	}
}

func play(t *testing.T, story func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t, replies: make(chan reply), holdings: make(chan Holding)}
		f.Claimer = New(Options{
			Claim:      model.Claim{Node: model.Node{ID: "id-new", Name: "web"}},
			Servers:    f,
			SetWaiting: func(waiting bool) { f.waiting = append(f.waiting, waiting) },
			Logger:     slog.New(slog.NewTextHandler(&f.logs, nil)),
		})
		go f.Run(t.Context())
		story(f)
	})
}

var (
	holder   = model.Holder{Name: "web", NodeID: "id-old", Addr: netip.MustParseAddrPort("10.0.0.1:8301")}
	granted  = reply{verdict: model.Verdict{Outcome: model.ClaimGranted}}
	nameHeld = reply{verdict: model.Verdict{Outcome: model.ClaimNameHeld, Holder: holder}}
)

func (f *fixture) answer(replies ...reply) {
	for _, r := range replies {
		f.replies <- r
	}
	synctest.Wait()
}

func (f *fixture) show(held bool, history uint64) {
	f.holdings <- Holding{Held: held, Version: rpc.Version{History: history, Index: 1}}
	synctest.Wait()
}

// expect checks whether the agent may write, and how many claims it has begun.
func (f *fixture) expect(held bool, claims int) {
	f.t.Helper()
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	if got, _ := f.Held(); got != held || len(f.claims) != claims {
		f.t.Fatalf("held is %v after %d claims, want %v after %d", got, len(f.claims), held, claims)
	}
}

func TestANodeIsClaimedAgainOnlyWhenTheCatalogMayHaveLostIt(t *testing.T) {
	play(t, func(f *fixture) {
		f.answer(granted)
		f.show(true, 1)
		time.Sleep(time.Hour)
		f.expect(true, 1)

		f.show(false, 1)
		f.expect(false, 2)
		f.answer(granted)
		f.show(true, 1)

		_, changed := f.Held()
		f.show(true, 2)
		<-changed
		f.expect(false, 3)
	})
}

func TestANodesReturnAsksForASyncButNoClaim(t *testing.T) {
	play(t, func(f *fixture) {
		f.answer(granted)
		f.show(true, 1)
		_, changed := f.Held()
		f.show(true, 1)
		if _, same := f.Held(); same != changed {
			t.Error("a wait that ran out asked for a sync")
		}
		f.holdings <- Holding{Held: true, Version: rpc.Version{History: 1, Index: 2}}
		<-changed
		f.expect(true, 1)
	})
}

func TestANewcomerWaitsOutOfSightAndSaysWhoHoldsTheName(t *testing.T) {
	play(t, func(f *fixture) {
		f.answer(nameHeld, nameHeld, nameHeld)
		f.expect(false, 4)
		if logs := f.logs.String(); strings.Count(logs, "holder=web holder_id=id-old holder_addr=10.0.0.1:8301") != 1 {
			f.t.Errorf("want the holder once in:\n%s", logs)
		}
		time.Sleep(logRepeatInterval)
		f.answer(nameHeld, granted)
		f.expect(true, 5)
		if strings.Count(f.logs.String(), "holder_id") != 2 || !slices.Equal(f.waiting, []bool{true, false}) {
			f.t.Errorf("gossip was told %v, and the log has:\n%s", f.waiting, &f.logs)
		}
	})
}

func TestAnAgentThatKeepsAnotherNameStaysAMember(t *testing.T) {
	play(t, func(f *fixture) {
		renamed := nameHeld
		renamed.verdict.Keeps = "old-name"
		f.answer(renamed)
		if len(f.waiting) != 0 {
			f.t.Errorf("gossip was told %v", f.waiting)
		}
	})
}

func TestNewMetaIsClaimedWithoutLosingTheNode(t *testing.T) {
	play(t, func(f *fixture) {
		f.answer(granted)
		f.SetMeta(map[string]string{"rack": "7"})
		f.expect(true, 2)
		f.answer(reply{err: model.ErrNoLeader})
		time.Sleep(errorPause)
		f.expect(true, 3)
		if meta := f.claims[2].Node.Meta; meta["rack"] != "7" || meta["consul-version"] == "" {
			f.t.Errorf("claimed %v", meta)
		}
	})
}

func TestWithoutATokenAnAgentWritesOnceGossipHasAddedIt(t *testing.T) {
	play(t, func(f *fixture) {
		denied := reply{err: model.ErrDenied}
		f.answer(denied)
		f.expect(false, 1)
		f.show(true, 1)
		f.expect(true, 1)

		time.Sleep(deniedPause)
		f.expect(true, 2)
		f.answer(denied)
		f.Retry()
		f.expect(true, 3)
		if logs := f.logs.String(); strings.Count(logs, "acl.tokens.agent") != 1 {
			f.t.Errorf("want the cure once in:\n%s", logs)
		}
	})
}

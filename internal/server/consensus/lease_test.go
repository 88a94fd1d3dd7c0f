package consensus

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
)

// This is a leader that was paused and has just resumed: Raft has yet to notice.
func TestALeaderWithoutALeaseAnswersNoRead(t *testing.T) {
	servers, _ := formWithFaultyDisks(t, 3)
	leader := leaderOf(t, servers...)
	require.NoError(t, leader.ConfirmLead(t.Context()))
	e := leader.engine.Load()

	e.lease.suspend()
	require.NoError(t, leader.ConfirmLead(t.Context()), "the next heartbeats stand in for it")
	require.False(t, e.lease.holds(e.CurrentTerm(), time.Now()))

	e.streamLayer.freeze(time.Minute)
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	require.Error(t, leader.ConfirmLead(ctx))
}

func TestALeaseEndsByEitherClockAndWithItsTerm(t *testing.T) {
	var l lease
	now := time.Now()
	l.held.Store(&termTime{7, now.Add(time.Second)})
	require.True(t, l.holds(7, now))
	require.False(t, l.holds(8, now))
	require.False(t, l.holds(7, now.Add(time.Second)))
	require.False(t, l.holds(7, now.Round(0).Add(time.Second)))
}

func TestALeaseEndsBeforeAFollowerWithNoMultiplierCanVote(t *testing.T) {
	servers, _ := formWithFaultyDisks(t, 2)
	e := leaderOf(t, servers...).engine.Load()
	require.Greater(t, e.timeout, baseTimeout)
	testutil.Eventually(t, func() error { return leaderOf(t, servers...).ConfirmLead(t.Context()) })
	require.Less(t, time.Until(e.lease.held.Load().at), 300*time.Millisecond, "the timeout of version 0.1")
}

func TestAServerCastsNoVoteUnderALeaseFromBeforeItsStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := &engine{ctx: t.Context(), opened: time.Now()}
		e.delayEarlyVote(raft.RPC{Command: &raft.AppendEntriesRequest{}})
		require.Zero(t, time.Since(e.opened))
		for range 2 {
			e.delayEarlyVote(raft.RPC{Command: &raft.RequestVoteRequest{}})
			require.Equal(t, baseTimeout, time.Since(e.opened))
		}
	})
}

package consensus

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"
)

func TestHeartbeatsWaitOnlyWhileAppendsAreAccepted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var gate heartbeatGate
		waited := func(follower raft.ServerID) time.Duration {
			began := time.Now()
			gate.wait(t.Context(), follower)
			return time.Since(began)
		}
		gate.hold("a")
		go func() {
			for range 10 {
				time.Sleep(100 * time.Millisecond)
				gate.hold("a")
			}
		}()
		require.Zero(t, waited("b"))
		require.Equal(t, time.Second+appendGap, waited("a"))
		require.Zero(t, waited("a"), "the next heartbeat goes at once")
	})
}

func TestAHeartbeatGoesNowAndThenInAnyCase(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var gate heartbeatGate
		gate.hold("a")
		for after := time.Duration(0); after < 2*maxHold; after += appendGap / 2 {
			time.AfterFunc(after, func() { gate.hold("a") })
		}
		began := time.Now()
		gate.wait(t.Context(), "a")
		require.Equal(t, maxHold, time.Since(began))
	})
}

func TestAFollowerBearsAStallOfAQuarterOfASecond(t *testing.T) {
	require.Greater(t, Tuning{}.timeout(), appendGap+250*time.Millisecond)
}

// The leader's main goroutine is in the middle of making an entry.
func TestAHeartbeatOfALaterTermWaitsForTheLeadersEntry(t *testing.T) {
	servers, disks := formWithFaultyDisks(t, 2)
	leader, resume, _ := proposeEarly(t, servers, disks)
	e, other := leader.engine.Load(), without(servers, leader)[0].engine.Load()
	term := e.CurrentTerm()
	heartbeat := func(term uint64) (resp raft.AppendEntriesResponse, err error) {
		header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(other.self.ID), Addr: []byte(other.self.Address)}
		err = other.transport.NetworkTransport.AppendEntries(e.self.ID, e.self.Address, &raft.AppendEntriesRequest{RPCHeader: header, Term: term}, &resp)
		return resp, err
	}
	answered := make(chan error, 1)
	go func() {
		_, err := heartbeat(term + 1)
		answered <- err
	}()
	for range 20 {
		resp, err := heartbeat(term - 1)
		require.NoError(t, err, "one that changes nothing does not wait")
		require.False(t, resp.Success)
		require.Equal(t, raft.Leader, e.State())
		time.Sleep(5 * time.Millisecond)
	}
	resume()
	require.NoError(t, <-answered)
	require.Greater(t, e.CurrentTerm(), term)
}

func TestHeldHeartbeatsLeaveTimeToRenewTheLease(t *testing.T) {
	require.Greater(t, appendGap, 2*raft.DefaultConfig().CommitTimeout)
	require.Less(t, 2*appendGap, leaseTime)
}

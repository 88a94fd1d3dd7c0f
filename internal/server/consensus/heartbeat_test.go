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

func TestHeldHeartbeatsLeaveTimeToRenewTheLease(t *testing.T) {
	require.Greater(t, appendGap, 2*raft.DefaultConfig().CommitTimeout)
	require.Less(t, 2*appendGap, leaseTime)
}

package consensus

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/hashicorp/raft"

	"muster/internal/lib/testutil"
	"muster/internal/state"
)

// flakyDisk fails every fourth append.
type flakyDisk struct {
	raft.LogStore
	flaky   atomic.Bool
	appends atomic.Int64
}

func (d *flakyDisk) StoreLogs(entries []*raft.Log) error {
	if d.flaky.Load() && d.appends.Add(1)%4 == 0 {
		return syscall.EIO
	}
	return d.LogStore.StoreLogs(entries)
}

// Raft's pipeline deadlocks if more is sent just as a follower refuses an append.
func TestALeaderGoesOnFeedingAFollowerThatRefusedAppends(t *testing.T) {
	disks := map[*server]*flakyDisk{}
	servers := newCluster(t).form(3, func(s *server) {
		s.beforeStart = func() {
			disks[s] = &flakyDisk{LogStore: s.storage.logs.LogStore}
			s.storage.logs.LogStore = disks[s]
		}
	})
	leader, follower := leaderOf(t, servers...), servers[0]
	if follower == leader {
		follower = servers[1]
	}
	disks[follower].flaky.Store(true)
	var writers sync.WaitGroup
	defer writers.Wait()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for range 4 {
		writers.Go(func() {
			for ctx.Err() == nil {
				_, _ = state.RecordEvent.Submit(ctx, leader, note("load"))
			}
		})
	}
	testutil.Eventually(t, func() error {
		if disks[follower].appends.Load() < 100 && leader.Leading() {
			return errors.New("the follower is no longer sent entries")
		}
		return nil
	})
}

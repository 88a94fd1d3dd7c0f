package consensus

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/internal/model"
	"muster/internal/state"
)

// faultyDisk can hang, be slow or be full.
type faultyDisk struct {
	raft.LogStore
	raft.StableStore
	hung  sync.RWMutex
	delay atomic.Int64
	full  atomic.Bool
}

func (d *faultyDisk) write(write func() error) error {
	d.hung.RLock()
	defer d.hung.RUnlock()
	time.Sleep(time.Duration(d.delay.Load()))
	if d.full.Load() {
		return syscall.ENOSPC
	}
	return write()
}

func (d *faultyDisk) StoreLogs(entries []*raft.Log) error {
	return d.write(func() error { return d.LogStore.StoreLogs(entries) })
}

func (d *faultyDisk) SetUint64(key []byte, value uint64) error {
	return d.write(func() error { return d.StableStore.SetUint64(key, value) })
}

func (d *faultyDisk) hang(t *testing.T) (resume func()) {
	d.hung.Lock()
	resume = sync.OnceFunc(d.hung.Unlock)
	t.Cleanup(resume)
	return resume
}

// formWithFaultyDisks gives its servers long timeouts, so that only a disk ends a leadership.
func formWithFaultyDisks(t *testing.T, size int) ([]*server, map[*server]*faultyDisk) {
	disks := map[*server]*faultyDisk{}
	servers := newCluster(t).form(size, func(s *server) {
		s.opts.Tuning.Multiplier = 5
		s.beforeStart = func() {
			disks[s] = &faultyDisk{LogStore: s.storage.logs.LogStore, StableStore: s.storage.stable}
			s.storage.logs.LogStore, s.storage.stable = disks[s], disks[s]
		}
	})
	write(t, "one", servers...)
	awaitNotes(t, []string{"one"}, servers...)
	return servers, disks
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	testutil.Eventually(t, func() error {
		if !holds() {
			return fmt.Errorf("still waiting until %s", what)
		}
		return nil
	})
}

func TestALeaderWhoseDiskHangsGivesUpTheLead(t *testing.T) {
	servers, disks := formWithFaultyDisks(t, 3)
	victim := leaderOf(t, servers...)
	resume := disks[victim].hang(t)
	_, err := state.RecordEvent.Submit(t.Context(), victim, note("in doubt"))
	require.ErrorIs(t, err, model.ErrUncertain)
	require.ErrorIs(t, victim.ConfirmLead(t.Context()), model.ErrNoLeader)
	write(t, "two", without(servers, victim)...)

	await(t, "it knows the new leader, though it cannot save the term", func() bool {
		address, _ := victim.Leader()
		return address == leaderOf(t, servers...).port.addr && victim.Behind()
	})
	require.Contains(t, victim.Status().DiskFault, "a write has not finished after")
	require.Equal(t, "Follower", victim.Status().State)

	// The write in doubt is kept if the next leader was sent it.
	kept := leaderOf(t, servers...).notes()
	require.Contains(t, [][]string{{"one", "two"}, {"one", "in doubt", "two"}}, kept)
	resume()
	awaitNotes(t, kept, servers...)
	await(t, "it is current", func() bool { return !victim.Behind() && victim.Status().DiskFault == "" })
}

func TestALeaderWithTheOnlySlowDiskGivesUpTheLead(t *testing.T) {
	servers, disks := formWithFaultyDisks(t, 3)
	victim := leaderOf(t, servers...)
	disks[victim].delay.Store(int64(stallLimit / 2))
	await(t, "another leads", func() bool {
		write(t, "two", servers...)
		return leaderOf(t, servers...) != victim
	})
}

func TestALeaderStaysWhenEveryDiskStalls(t *testing.T) {
	for _, size := range []int{1, 3} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			servers, disks := formWithFaultyDisks(t, size)
			leader := leaderOf(t, servers...)
			e := leader.engine.Load()
			var resumes []func()
			for _, disk := range disks {
				resumes = append(resumes, disk.hang(t))
			}
			written := make(chan error, 1)
			go func() {
				_, err := state.RecordEvent.Submit(t.Context(), leader, note("two"))
				written <- err
			}()
			await(t, "it has had time to give up", func() bool { return e.logs.speed().pending > stallLimit+2*askTimeout })
			require.NoError(t, leader.ConfirmLead(t.Context()), "reads go on")
			for _, resume := range resumes {
				resume()
			}
			require.NoError(t, <-written)
			await(t, "a later write shows that its disk is sound", func() bool { return !e.logs.speed().slow })
			require.Nil(t, e.resigned.Load())
		})
	}
}

func TestAStuckFollowerIsBehindThoughHeartbeatsArrive(t *testing.T) {
	for _, fault := range []string{"full", "hung"} {
		t.Run(fault, func(t *testing.T) {
			servers, disks := formWithFaultyDisks(t, 3)
			followers := without(servers, leaderOf(t, servers...))
			stuck, sound := followers[0], followers[1]
			if fault == "full" {
				disks[stuck].full.Store(true)
			} else {
				disks[stuck].hang(t)
			}
			write(t, "two", servers...)
			await(t, "it is behind", stuck.Behind)
			require.Greater(t, stuck.LastContact(), maxLag)
			await(t, "the other is not", func() bool { return !sound.Behind() })

			// What it has missed stays missed when the leader goes, and the other is as current as any.
			await(t, "it has missed much", func() bool { return time.Duration(stuck.engine.Load().lag.missed.Load()) > maxMissed })
			leaderOf(t, servers...).kill()
			await(t, "nobody has a leader", func() bool {
				_, stuckKnows := stuck.Leader()
				_, soundKnows := sound.Leader()
				return !stuckKnows && !soundKnows && sound.LastContact() > maxLag
			})
			require.True(t, stuck.Behind())
			require.False(t, sound.Behind())
		})
	}
}

func TestAFollowerThatIsSlowToNoticeALostLeaderIsNotBehind(t *testing.T) {
	servers, _ := formWithFaultyDisks(t, 2)
	leader := leaderOf(t, servers...)
	follower := without(servers, leader)[0]
	e := follower.engine.Load()
	config := e.ReloadableConfig()
	config.HeartbeatTimeout, config.ElectionTimeout = time.Hour, time.Hour
	require.NoError(t, e.ReloadConfig(config))

	leader.kill()
	await(t, "its state is old", func() bool { return time.Since(e.LastContact()) > maxLag })
	_, known := follower.Leader()
	require.True(t, known)
	require.False(t, follower.Behind())
}

func TestEntriesThatTheStateNeverSeesLeaveNoFollowerBehind(t *testing.T) {
	servers := newCluster(t).form(2)
	testutil.Eventually(t, func() error { return leaderOf(t, servers...).Barrier(t.Context()) })
	committed := time.Now()
	for _, s := range servers {
		await(t, "it is current", func() bool { return s.LastContact() < time.Since(committed)-maxLag/3 })
	}
}

func TestAServerThatStandsAsideLeadsOnlyAfterwards(t *testing.T) {
	reason := errors.New("it is told to")
	t.Run("among three", func(t *testing.T) {
		servers := newCluster(t).form(3)
		first := leaderOf(t, servers...)
		first.StandAside(reason)
		require.False(t, first.Leading())
		write(t, "one", servers...)
		awaitNotes(t, []string{"one"}, servers...)
		testutil.Eventually(t, func() error {
			if err := leaderOf(t, servers...).TransferLeader(t.Context(), first.name); !errors.Is(err, model.ErrConflict) {
				return fmt.Errorf("the handover gave %w", err)
			}
			return nil
		})
		// It still votes.
		leaderOf(t, servers...).kill()
		write(t, "two", servers...)
		require.False(t, first.Leading())
	})
	t.Run("alone", func(t *testing.T) {
		s := newCluster(t).form(1)[0]
		s.StandAside(reason)
		_, known := s.Leader()
		require.False(t, known || s.Leading())
		s.StandAside(nil)
		write(t, "one", s)
	})
}

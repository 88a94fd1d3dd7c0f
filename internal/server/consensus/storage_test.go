package consensus

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/internal/model"
	"muster/internal/state"
)

func TestARestartedServerHasItsStateWithoutALeader(t *testing.T) {
	s := loseQuorum(t, 2, 0)[0]
	s.start()
	require.Equal(t, []string{"one"}, s.notes())
}

func TestDamageIsReported(t *testing.T) {
	corrupt := func(t *testing.T, pattern string) {
		paths, _ := filepath.Glob(pattern)
		require.Len(t, paths, 1)
		data, err := os.ReadFile(paths[0])
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(paths[0], bytes.ReplaceAll(data, []byte("precious"), []byte("precioux")), 0o600))
	}
	stopped := func(t *testing.T) *server {
		s := newCluster(t).form(1)[0]
		write(t, "precious", s)
		require.NoError(t, s.engine.Load().Snapshot().Error())
		s.kill()
		return s
	}
	t.Run("in the log", func(t *testing.T) {
		s := stopped(t)
		corrupt(t, filepath.Join(s.opts.Dir, logDir, "*1.segment"))
		_, err := Open(s.opts)
		require.ErrorContains(t, err, "1.segment is damaged (the checksum at byte")
		require.ErrorContains(t, err, damageAdvice)
	})
	t.Run("in the snapshot", func(t *testing.T) {
		s := stopped(t)
		corrupt(t, filepath.Join(s.opts.Dir, "snapshots/*/state.bin"))
		n, err := Open(s.opts)
		require.NoError(t, err)
		require.ErrorContains(t, n.Start(pool{s.cluster, s.name}, nil), "is damaged")
		require.NoError(t, n.Close())
	})
	t.Run("a lost log beside its snapshot", func(t *testing.T) {
		s := stopped(t)
		require.NoError(t, os.RemoveAll(filepath.Join(s.opts.Dir, logDir)))
		_, err := Open(s.opts)
		require.ErrorContains(t, err, "the log is missing")
	})
	t.Run("a lost snapshot beside its log", func(t *testing.T) {
		s := newCluster(t).form(1)[0]
		require.NoError(t, s.storage.logs.DeleteRange(1, 1))
		s.kill()
		_, err := Open(s.opts)
		require.ErrorContains(t, err, "the snapshot with entry 1 is missing")
	})
	t.Run("another program's log", func(t *testing.T) {
		s := stopped(t)
		require.NoError(t, os.WriteFile(filepath.Join(s.opts.Dir, "raft.db"), nil, 0o600))
		_, err := Open(s.opts)
		require.ErrorContains(t, err, "raft.db is not a log that Muster reads")
	})
}

func TestASnapshotThatAKillCutShortIsRemoved(t *testing.T) {
	s := newCluster(t).form(1)[0]
	require.NoError(t, s.engine.Load().Snapshot().Error())
	unfinished, err := s.storage.snapshots.Create(1, 99, 9, raft.Configuration{}, 1, s.engine.Load().transport)
	require.NoError(t, err)
	defer unfinished.Cancel() //nolint:errcheck // it only closes the file
	s.kill()
	s.start()
	left, err := os.ReadDir(filepath.Join(s.opts.Dir, "snapshots"))
	require.NoError(t, err)
	require.Len(t, left, 1)
	require.NotContains(t, left[0].Name(), unfinished.ID())
}

func TestAnUnknownEntryStopsTheServer(t *testing.T) {
	s := newCluster(t).form(1)[0]
	require.Error(t, s.engine.Load().appendMark("future", nil))
	require.ErrorContains(t, <-s.Failed(), "upgrade this server")
	_, err := state.RecordEvent.Submit(t.Context(), s, note("after"))
	require.Error(t, err)
	require.Empty(t, s.notes())
}

// flakyLog fails a number of writes.
type flakyLog struct {
	raft.LogStore
	failures int
}

func (f *flakyLog) StoreLogs(entries []*raft.Log) error {
	f.failures--
	if f.failures >= 0 {
		return syscall.EIO
	}
	return f.LogStore.StoreLogs(entries)
}

func TestOnlyTheWriteAfterATruncationIsRetried(t *testing.T) {
	disk := &flakyLog{LogStore: raft.NewInmemStore()}
	log := &retryingLog{monitoredLog: &monitoredLog{LogStore: disk, log: testutil.Logger(t)}, engine: &engine{ctx: t.Context()}}
	require.NoError(t, log.StoreLogs([]*raft.Log{{Index: 1}, {Index: 2}, {Index: 3}}))
	require.NoError(t, log.DeleteRange(1, 1))
	disk.failures = 2
	require.ErrorIs(t, log.StoreLog(&raft.Log{Index: 4}), syscall.EIO)

	require.NoError(t, log.DeleteRange(3, 3))
	require.NoError(t, log.StoreLog(&raft.Log{Index: 3, Term: 2}))
}

func TestALogOfBarriersAloneIsCompactedAfterARestart(t *testing.T) {
	s := newCluster(t).form(1)[0]
	for range 2 {
		require.NoError(t, leaderOf(t, s).Barrier(t.Context()))
		require.NoError(t, s.engine.Load().Snapshot().Error())
		s.kill()
		s.start()
	}
}

// fullDisk fails every write while it is full.
type fullDisk struct {
	raft.LogStore
	raft.StableStore
	full atomic.Bool
}

func (d *fullDisk) StoreLogs(entries []*raft.Log) error {
	if d.full.Load() {
		return syscall.ENOSPC
	}
	return d.LogStore.StoreLogs(entries)
}

func (d *fullDisk) SetUint64(key []byte, value uint64) error {
	if d.full.Load() {
		return syscall.ENOSPC
	}
	return d.StableStore.SetUint64(key, value)
}

func TestALeaderWithAFullDiskStandsAsideUntilThereIsRoom(t *testing.T) {
	disks := map[*server]*fullDisk{}
	servers := newCluster(t).form(3, func(s *server) {
		s.beforeStart = func() {
			disks[s] = &fullDisk{LogStore: s.storage.logs.LogStore, StableStore: s.storage.stable}
			s.storage.logs.LogStore, s.storage.stable = disks[s], disks[s]
		}
	})
	victim := leaderOf(t, servers...)
	disks[victim].full.Store(true)
	_, err := state.RecordEvent.Submit(t.Context(), victim, note("in doubt"))
	require.ErrorIs(t, err, model.ErrUncertain)
	write(t, "one", servers...)
	// The write in doubt is kept if the next leader was sent it.
	kept := leaderOf(t, servers...).notes()
	require.Contains(t, [][]string{{"one"}, {"in doubt", "one"}}, kept)
	require.Empty(t, victim.notes())
	testutil.Eventually(t, func() error {
		if victim.Status().DiskFault != syscall.ENOSPC.Error() {
			return errors.New("the fault is not reported")
		}
		return nil
	})

	disks[victim].full.Store(false)
	awaitNotes(t, kept, servers...)
	require.Empty(t, victim.Status().DiskFault)
}

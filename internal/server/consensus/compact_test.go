package consensus

import (
	"bytes"
	"io"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/internal/state"
)

const mb = 1 << 20

func TestTheLogsBudget(t *testing.T) {
	for name, test := range map[string]struct {
		room, snapshot  int64
		tuning          Tuning
		after, trailing int64
	}{
		"a large disk":             {100_000 * mb, mb, Tuning{}, 128 * mb, 64 * mb},
		"400 MB":                   {400 * mb, mb, Tuning{}, 100 * mb, 64 * mb},
		"48 MB":                    {40 * mb, mb, Tuning{}, 10 * mb, 10 * mb},
		"no room":                  {-mb, 30 * mb, Tuning{}, 2 * mb, 2 * mb},
		"a large state":            {100_000 * mb, 900 * mb, Tuning{}, 900 * mb, 900 * mb},
		"more entries on request":  {4000 * mb, mb, Tuning{TrailingLogs: 500_000}, 128 * mb, 1000 * mb},
		"fewer snapshots likewise": {4000 * mb, mb, Tuning{SnapshotThreshold: 500_000}, 1000 * mb, 64 * mb},
	} {
		budget := planBudget(test.room, test.snapshot, test.tuning.withDefaults())
		require.Equal(t, []int64{test.after, test.trailing}, []int64{budget.snapshotAfter, budget.trailing}, name)
	}
}

func overwrite(t *testing.T, times int, servers ...*server) {
	t.Helper()
	for i := range times {
		value := bytes.Repeat([]byte{byte(i)}, 500_000)
		testutil.Eventually(t, func() error {
			_, err := state.SetKey.Submit(t.Context(), leaderOf(t, servers...), state.KVSet{Key: "key", Value: value})
			return err
		})
	}
}

func TestAFewLargeEntriesAreCompacted(t *testing.T) {
	s := newCluster(t).form(1, func(s *server) { s.opts.Dir = "" })[0]
	overwrite(t, snapshotAfterBytes/500_000+1, s)
	await(t, "the log is trimmed", func() bool {
		first, _ := s.storage.logs.FirstIndex()
		return first > 1
	})
	require.Less(t, s.storage.sizeFrom(0), int64(snapshotAfterBytes))
}

func TestNewSnapshotSettingsApplyAtOnce(t *testing.T) {
	s := newCluster(t).form(1, func(s *server) { s.opts.Tuning.SnapshotInterval = time.Hour })[0]
	overwrite(t, 5, s)
	s.Retune(Tuning{SnapshotInterval: 10 * time.Millisecond, SnapshotThreshold: 1, TrailingLogs: 2})
	await(t, "two entries are left", func() bool {
		first, _ := s.storage.logs.FirstIndex()
		last, _ := s.storage.logs.LastIndex()
		return last-first+1 == 2
	})
}

func TestAFollowerCatchesUpOnMoreThanOneCallHolds(t *testing.T) {
	servers := newCluster(t).form(3)
	away := without(servers, leaderOf(t, servers...))[0]
	away.kill()
	overwrite(t, 3*maxAppendBytes/500_000, servers...)
	write(t, "last", servers...)
	largest := &largestWrite{}
	away.beforeStart = func() { largest.LogStore, away.storage.logs.LogStore = away.storage.logs.LogStore, largest }
	away.start()
	awaitNotes(t, []string{"last"}, away)
	away.kill()
	require.InDelta(t, maxAppendBytes-250_000, largest.bytes, 250_000)
}

type largestWrite struct {
	raft.LogStore
	bytes int
}

func (l *largestWrite) StoreLogs(entries []*raft.Log) error {
	size := 0
	for _, entry := range entries {
		size += len(entry.Data)
	}
	l.bytes = max(l.bytes, size)
	return l.LogStore.StoreLogs(entries)
}

func TestACallLastsForAsLongAsItMakesProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		l := &raftConn{Conn: near}
		go func() {
			for range 100 {
				time.Sleep(time.Second)
				_, _ = io.CopyN(io.Discard, far, writeChunk)
			}
		}()
		require.NoError(t, l.SetDeadline(time.Now().Add(ioTimeout)))
		written, err := l.Write(make([]byte, 101*writeChunk))
		require.Equal(t, 100*writeChunk, written)
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	})
}

func TestAStartThatCannotWriteFails(t *testing.T) {
	s := newCluster(t).form(1)[0]
	reserve := filepath.Join(s.opts.Dir, reserveFile)
	testutil.Eventually(t, func() error { _, err := os.Stat(reserve); return err })
	s.kill()
	n, err := Open(s.opts)
	require.NoError(t, err)
	disk := &faultyDisk{StableStore: n.storage.stable}
	disk.full.Store(true)
	n.storage.stable = disk
	err = n.Start(pool{s.cluster, s.name}, nil)
	require.ErrorIs(t, err, syscall.ENOSPC)
	require.ErrorContains(t, err, "cannot write the Raft log in "+s.opts.Dir)
	require.NoFileExists(t, reserve, "it was not tried")
	require.NoError(t, n.Close())
}

package raftlog

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"
)

const smallSegment = 8 * BlockSize

func mustOpen(t testing.TB, dir string) *Log {
	t.Helper()
	l, err := open(dir, smallSegment)
	require.NoError(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

func segments(t *testing.T, dir string) []string {
	paths, err := filepath.Glob(filepath.Join(dir, "*"))
	require.NoError(t, err)
	return paths
}

// held is all that a log shows.
type held struct {
	entries []raft.Log
	values  map[string]string
}

var keys = []string{"term", "vote"}

func read(t *testing.T, l *Log) held {
	h := held{values: map[string]string{}}
	first, last := l.bounds()
	for index := first; index != 0 && index <= last; index++ {
		var entry raft.Log
		require.NoError(t, l.GetLog(index, &entry))
		h.entries = append(h.entries, entry)
	}
	for _, beyond := range []uint64{first - 1, last + 1} {
		require.ErrorIs(t, l.GetLog(beyond, new(raft.Log)), raft.ErrLogNotFound)
	}
	for _, key := range keys {
		if value, _ := l.Get([]byte(key)); value != nil {
			h.values[key] = string(value)
		}
	}
	return h
}

func (h held) equal(other held) bool {
	return maps.Equal(h.values, other.values) && slices.EqualFunc(h.entries, other.entries, func(a, b raft.Log) bool {
		return a.Index == b.Index && a.Term == b.Term && bytes.Equal(a.Data, b.Data)
	})
}

// step draws a write, and returns it with what a log that holds h should then hold.
func (h held) step(random *rand.Rand) (func(*Log) error, held) {
	after := held{slices.Clone(h.entries), maps.Clone(h.values)}
	count := len(h.entries)
	switch kind := random.IntN(10); {
	case kind < 2:
		key, value := keys[random.IntN(len(keys))], fmt.Sprint(random.Uint64())
		after.values[key] = value
		return func(l *Log) error { return l.Set([]byte(key), []byte(value)) }, after
	case kind == 2 && count > 0:
		n := random.IntN(count)
		after.entries = after.entries[n+1:]
		return func(l *Log) error { return l.DeleteRange(0, h.entries[n].Index) }, after
	case kind == 3 && count > 0:
		n := random.IntN(count)
		after.entries = after.entries[:n]
		return func(l *Log) error { return l.DeleteRange(h.entries[n].Index, 1<<60) }, after
	}
	index := 1 + random.Uint64N(100) // an empty log starts where a snapshot ends
	if count > 0 {
		index = h.entries[count-1].Index + 1
	}
	var added []*raft.Log
	for n := range 1 + random.Uint64N(3) {
		data := bytes.Repeat([]byte{byte(random.Uint32())}, random.IntN(1<<random.IntN(17)))
		added = append(added, &raft.Log{Index: index + n, Term: random.Uint64(), Data: data})
		after.entries = append(after.entries, *added[n])
	}
	return func(l *Log) error { return l.StoreLogs(added) }, after
}

// failingDisk lets some sectors of a write through, or all, and then fails to sync.
type failingDisk struct {
	syncer
	random *rand.Rand
}

func (d failingDisk) WriteAt(data []byte, at int64) (int, error) {
	all := d.random.IntN(3) == 0
	for sector := range slices.Chunk(data, 512) {
		if all || d.random.IntN(2) == 0 {
			if _, err := d.syncer.WriteAt(sector, at); err != nil {
				return 0, err
			}
		}
		at += 512
	}
	return len(data), nil
}

func (failingDisk) Sync() error { return syscall.EIO }

// A restart finds every write that succeeded. Of those that failed since the last of
// them, it finds none, or one whole.
func TestWritesSurviveFailuresAndRestarts(t *testing.T) {
	for seed := range uint64(20) {
		random, dir := rand.New(rand.NewPCG(seed, 0)), t.TempDir()
		l := mustOpen(t, dir)
		possible := []held{read(t, l)}
		for turn := range 150 {
			write, after := possible[0].step(random)
			if random.IntN(3) > 0 {
				require.NoError(t, write(l))
				possible = []held{after}
			} else {
				require.NoError(t, l.rotateIfFull())
				sound := l.tail.file
				l.tail.file = failingDisk{sound, random}
				require.ErrorIs(t, write(l), syscall.EIO)
				l.tail.file, possible = sound, append(possible, after)
			}
			require.True(t, read(t, l).equal(possible[0]), "seed %d, turn %d", seed, turn)
			if random.IntN(4) == 0 {
				require.NoError(t, l.Close())
				l = mustOpen(t, dir)
				found := slices.IndexFunc(possible, read(t, l).equal)
				require.NotEqual(t, -1, found, "seed %d, restart after turn %d", seed, turn)
				possible = possible[found : found+1]
			}
		}
	}
}

func TestEveryFieldOfAnEntryIsKept(t *testing.T) {
	dir := t.TempDir()
	entry := raft.Log{Index: 7, Term: 3, Type: raft.LogBarrier, Data: []byte("d"), Extensions: []byte("e"), AppendedAt: time.UnixMicro(1234)}
	l := mustOpen(t, dir)
	require.NoError(t, l.StoreLog(&entry))
	require.NoError(t, l.SetUint64([]byte("number"), 9))

	l = mustOpen(t, dir)
	require.Equal(t, []raft.Log{entry}, read(t, l).entries)
	for key, want := range map[string]uint64{"number": 9, "unset": 0} {
		got, err := l.GetUint64([]byte(key))
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
}

// fill stores entries from 1 to last, one to a block and seven to a segment.
func fill(t *testing.T, l *Log, last uint64) {
	for index := range last {
		require.NoError(t, l.StoreLog(&raft.Log{Index: index + 1, Data: fmt.Appendf(nil, "entry-%03d", index+1)}))
	}
}

func TestALogHasNoHoles(t *testing.T) {
	l := mustOpen(t, t.TempDir())
	fill(t, l, 5)
	require.ErrorContains(t, l.StoreLog(&raft.Log{Index: 7}), "entry 7 cannot follow entry 5")
	require.ErrorContains(t, l.StoreLog(&raft.Log{Index: 5}), "entry 5 cannot follow entry 5")
	require.ErrorContains(t, l.DeleteRange(2, 4), "neither end")
	require.Len(t, read(t, l).entries, 5)
}

func TestCompactionGivesBackTheDiskAndKeepsTheValues(t *testing.T) {
	dir := t.TempDir()
	l := mustOpen(t, dir)
	require.NoError(t, l.Set([]byte("vote"), []byte("s1")))
	fill(t, l, 100)
	require.Len(t, segments(t, dir), 16)
	require.NoError(t, l.DeleteRange(1, 98))
	require.Len(t, segments(t, dir), 2)

	kept := read(t, mustOpen(t, dir))
	require.Len(t, kept.entries, 2)
	require.Equal(t, "s1", kept.values["vote"])
}

func TestAWriteThatNeedsASegmentFailsUntilOneCanBeMade(t *testing.T) {
	dir := t.TempDir()
	l := mustOpen(t, dir)
	fill(t, l, 7)
	require.NoError(t, os.Mkdir(l.dir.path(3), 0o700))
	require.Error(t, l.StoreLog(&raft.Log{Index: 8}))
	require.NoError(t, os.Remove(l.dir.path(3)))
	require.NoError(t, l.StoreLog(&raft.Log{Index: 8}))
	require.Len(t, read(t, mustOpen(t, dir)).entries, 8)
}

func TestAClosedLogTouchesNoFile(t *testing.T) {
	dir := t.TempDir()
	l := mustOpen(t, dir)
	require.NoError(t, l.Close())
	require.ErrorIs(t, l.StoreLog(&raft.Log{Index: 1}), os.ErrClosed)
	require.ErrorIs(t, l.GetLog(1, new(raft.Log)), os.ErrClosed)
	require.Empty(t, segments(t, dir))
}

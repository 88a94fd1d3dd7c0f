package raftlog

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"os"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/disk"
)

func edit(t *testing.T, path string, change func([]byte) []byte) {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, change(data), 0o600))
}

// stopped returns a log with two full segments, three entries in a third, and a spare.
func stopped(t *testing.T) directory {
	l := mustOpen(t, t.TempDir())
	fill(t, l, 17)
	require.NoError(t, l.Close())
	return l.dir
}

func TestNoChangedByteLosesAnEntryUnreported(t *testing.T) {
	dir := stopped(t)
	whole := read(t, mustOpen(t, string(dir)))
	for number := uint64(1); number <= 4; number++ {
		for block := range 8 {
			for at := block * BlockSize; at < block*BlockSize+64; at += 3 {
				sound, err := os.ReadFile(dir.path(number))
				require.NoError(t, err)
				edit(t, dir.path(number), func(data []byte) []byte { data[at] ^= 0x10; return data })
				if l, err := open(string(dir), smallSegment); err != nil {
					require.ErrorIs(t, err, disk.ErrDamaged)
					require.ErrorContains(t, err, dir.path(number))
				} else {
					got, lastWrite := read(t, l), number == 3 && block == 3
					require.True(t, got.equal(whole) || lastWrite && len(got.entries) == 16 && l.Dropped() > 0, "segment %d, byte %d", number, at)
					require.NoError(t, l.Close())
				}
				require.NoError(t, os.WriteFile(dir.path(number), sound, 0o600))
			}
		}
	}
}

func TestAWriteSpoilsOnlyItself(t *testing.T) {
	dir := stopped(t)
	require.Zero(t, mustOpen(t, string(dir)).Dropped())
	edit(t, dir.path(3), func(data []byte) []byte {
		clear(data[bytes.Index(data, []byte("entry-017"))/4096*4096+headerSize:])
		return data
	})
	l := mustOpen(t, string(dir))
	require.Positive(t, l.Dropped())
	require.Len(t, read(t, l).entries, 16)
}

func TestADroppedTailIsReportedOnceWhereverItIs(t *testing.T) {
	for name, spoil := range map[string]struct {
		segment uint64
		change  func([]byte)
		entries int
	}{
		"a last write with no header": {3, func(data []byte) { clear(data[3*BlockSize:][:headerSize]) }, 16},
		"far behind the last write":   {3, func(data []byte) { data[6*BlockSize+9] = 1 }, 17},
		"in the spare segment":        {4, func(data []byte) { data[BlockSize+9] = 1 }, 17},
	} {
		dir := stopped(t)
		edit(t, dir.path(spoil.segment), func(data []byte) []byte { spoil.change(data); return data })
		l := mustOpen(t, string(dir))
		require.Positive(t, l.Dropped(), name)
		require.Len(t, read(t, l).entries, spoil.entries, name)
		require.Zero(t, mustOpen(t, string(dir)).Dropped(), name)
	}
}

func TestSizesCountWholeRecordsAndSurviveARestart(t *testing.T) {
	l := mustOpen(t, string(stopped(t)))
	require.EqualValues(t, 17*BlockSize, l.SizeFrom(0))
	require.NoError(t, l.DeleteRange(1, 10))
	for _, l := range []*Log{l, mustOpen(t, string(l.dir))} {
		// The removal took a block too.
		require.EqualValues(t, 8*BlockSize, l.SizeFrom(0))
		require.EqualValues(t, 2*BlockSize, l.SizeFrom(17))
		require.Zero(t, l.SizeFrom(18))
	}
}

func TestALostOrCutSegmentIsReported(t *testing.T) {
	for name, ruin := range map[string]func(*testing.T, string){
		"lost":    func(t *testing.T, path string) { require.NoError(t, os.Remove(path)) },
		"emptied": func(t *testing.T, path string) { require.NoError(t, os.Truncate(path, 0)) },
		"halved":  func(t *testing.T, path string) { require.NoError(t, os.Truncate(path, smallSegment/2)) },
		"zeroed":  func(t *testing.T, path string) { edit(t, path, func(data []byte) []byte { clear(data); return data }) },
	} {
		t.Run(name, func(t *testing.T) {
			for number := uint64(1); number <= 4; number++ {
				dir := stopped(t)
				ruin(t, dir.path(number))
				_, err := Open(string(dir))
				require.ErrorIs(t, err, disk.ErrDamaged)
				require.ErrorContains(t, err, dir.path(number))
			}
		})
	}
}

func TestSeveralLostSegmentsAreReported(t *testing.T) {
	for _, lost := range [][]uint64{{1, 2}, {1, 2, 3}, {3, 4}, {2, 3, 4}} {
		dir := stopped(t)
		for _, number := range lost {
			require.NoError(t, os.Remove(dir.path(number)))
		}
		_, err := Open(string(dir))
		require.ErrorContains(t, err, "is missing", "%v", lost)
	}
}

func TestDamageThatComesWhileRunningIsNotHandedOut(t *testing.T) {
	l := mustOpen(t, string(stopped(t)))
	edit(t, l.dir.path(1), func(data []byte) []byte { return bytes.Replace(data, []byte("entry-002"), []byte("entry-902"), 1) })
	require.ErrorIs(t, l.GetLog(2, new(raft.Log)), disk.ErrDamaged)
	require.NoError(t, l.GetLog(3, new(raft.Log)))
}

func TestAnUnfinishedSegmentIsRemovedAndOtherFilesAreLeft(t *testing.T) {
	dir := stopped(t)
	for _, suffix := range []string{"123456", ".bak"} {
		require.NoError(t, os.WriteFile(dir.path(5)+suffix, nil, 0o600))
	}
	mustOpen(t, string(dir))
	require.NoFileExists(t, dir.path(5)+"123456")
	require.FileExists(t, dir.path(5)+".bak")
}

func TestANewerFormatIsRefusedAndIsNotCalledDamage(t *testing.T) {
	dir := stopped(t)
	edit(t, dir.path(1), func(data []byte) []byte {
		size := binary.Size(segmentHeader{})
		data[len(magic)]++
		binary.BigEndian.PutUint32(data[size:], checksum(data[:size]))
		return data
	})
	_, err := Open(string(dir))
	require.ErrorContains(t, err, "has format 2, and this version reads format 1")
	require.NotErrorIs(t, err, disk.ErrDamaged)
}

// Disks hold these, so they may be added to and never changed.
func TestTheStoredForm(t *testing.T) {
	record, err := new(encoder).encode(change{span{9, 2}, map[string][]byte{"k": {7}}},
		[]*raft.Log{{Index: 9, Term: 3, Type: raft.LogBarrier, Data: []byte{0xd}, Extensions: []byte{0xe}}})
	require.NoError(t, err)
	require.Equal(t, "0000000b"+"a3"+"0109"+"0202"+"03a1616b4107"+"0000000d"+"a5"+"0109"+"0203"+"0304"+"04410d"+"05410e",
		hex.EncodeToString(record[headerSize:]))

	data, err := os.ReadFile(stopped(t).path(2))
	require.NoError(t, err)
	require.Equal(t, hex.EncodeToString([]byte("muster-log"))+"01"+"0000000000000002"+"0000000000008000", hex.EncodeToString(data[:27]))
	require.Equal(t, binary.BigEndian.Uint64(data[27:])^BlockSize, binary.BigEndian.Uint64(data[BlockSize:]))
}

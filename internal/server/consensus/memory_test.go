package consensus

import (
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"
)

func TestASnapshotInMemoryIsShownOnlyOnceItIsWhole(t *testing.T) {
	s := &storage{snapshots: newMemorySnapshots()}
	begin := func(index uint64) raft.SnapshotSink {
		sink, err := s.snapshots.Create(raft.SnapshotVersionMax, index, 1, raft.Configuration{}, 1, nil)
		require.NoError(t, err)
		return sink
	}
	newest := func() uint64 {
		meta, err := s.newestSnapshot()
		require.NoError(t, err)
		return meta.Index
	}
	first := begin(5)
	require.Zero(t, newest())
	require.NoError(t, first.Close())
	require.EqualValues(t, 5, newest())
	require.NoError(t, begin(9).Cancel())
	require.EqualValues(t, 5, newest())
}

package consensus

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/internal/model"
	"muster/internal/state"
)

func TestTheWorkBetweenSnapshotsGrowsWithThem(t *testing.T) {
	work := func(snapshotBytes int64, tuning Tuning) int64 {
		return planBudget(100_000*mb, snapshotBytes, tuning.withDefaults()).replayWork
	}
	require.EqualValues(t, minReplayWork, work(mb, Tuning{}))
	require.EqualValues(t, 800*mb/snapshotBytesPerWork, work(800*mb, Tuning{}))
	require.EqualValues(t, int64(math.MaxInt64), work(mb, Tuning{SnapshotThreshold: 500_000}))
}

// A node's own check is part of each of its instances, so a small entry changes them all.
func TestAFewSmallButCostlyEntriesAreCompacted(t *testing.T) {
	s := newCluster(t).form(1, func(s *server) { s.opts.Dir = "" })[0]
	register := func(r state.Registration) {
		r.Node = model.Node{Name: "node"}
		testutil.Eventually(t, func() error {
			_, err := state.Register.Submit(t.Context(), leaderOf(t, s), r)
			return err
		})
	}
	for i := range 500 {
		register(state.Registration{Service: &model.Service{ID: fmt.Sprint(i), Name: "web"}})
	}
	for i := 0; s.opts.Store.Work() < minReplayWork; i++ {
		require.Less(t, i, 1000, "the work is not counted")
		register(state.Registration{Checks: []*model.Check{{ID: "disk", Status: model.Passing, Output: fmt.Sprint(i)}}})
	}
	await(t, "a snapshot is taken", func() bool {
		snapshot, _ := s.storage.newestSnapshot()
		return snapshot.Index > 0
	})
}

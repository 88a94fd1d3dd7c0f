package consensus

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"muster/internal/model"
	"muster/internal/state"
)

func TestWritesSurviveTheLeaderAndThenEveryServer(t *testing.T) {
	servers := newCluster(t).form(3)
	write(t, "one", servers...)
	first := leaderOf(t, servers...)
	require.NoError(t, first.engine.Load().Snapshot().Error())
	first.kill()
	write(t, "two", servers...)
	for _, s := range servers {
		s.kill()
	}
	for _, s := range servers {
		s.start()
	}
	awaitNotes(t, []string{"one", "two"}, servers...)
}

func TestConcurrentProposalsShareEntriesAndGetTheirOwnResults(t *testing.T) {
	s := newCluster(t).form(1)[0]
	const writers = 200
	before, _ := s.Position()
	var writing sync.WaitGroup
	for i := range writers {
		writing.Go(func() {
			assert.NoError(t, s.Barrier(t.Context()))
			if i%2 == 0 {
				_, err := state.RecordEvent.Submit(t.Context(), s, note(fmt.Sprint(i)))
				assert.NoError(t, err)
			} else {
				_, err := state.SetServerServices.Submit(t.Context(), s, state.ServerServices{"nobody": {ID: "x", Name: "x"}})
				assert.Error(t, err)
			}
		})
	}
	writing.Wait()
	after, _ := s.Position()
	require.Len(t, s.notes(), writers/2)
	require.Less(t, after-before, uint64(2*writers))
}

func TestAFollowerRefusesProposals(t *testing.T) {
	servers := newCluster(t).form(2)
	follower := without(servers, leaderOf(t, servers...))[0]
	_, err := state.RecordEvent.Submit(t.Context(), follower, note("no"))
	require.ErrorIs(t, err, model.ErrNoLeader)
}

func TestRestoreReplacesTheStateEverywhereUnderANewHistory(t *testing.T) {
	servers := newCluster(t).form(2)
	large := strings.Repeat("x", 3*pieceSize)
	write(t, large, servers...)
	saved := leaderOf(t, servers...).opts.Store.Snapshot()
	write(t, "undone", servers...)
	leader := leaderOf(t, servers...)
	before := leader.opts.Store.Snapshot()

	require.NoError(t, leader.Restore(t.Context(), saved))
	after := leader.opts.Store.Snapshot()
	require.Greater(t, after.LastIndex(), before.LastIndex())
	require.NotEqual(t, before.History(), after.History())
	write(t, "later", servers...)
	servers[0].kill()
	servers[0].start()
	awaitNotes(t, []string{large, "later"}, servers...)
}

package consensus

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/internal/model"
	"muster/internal/state"
)

func awaitLevel(t *testing.T, level int, servers ...*server) {
	t.Helper()
	testutil.Eventually(t, func() error {
		for _, s := range servers {
			if got := s.opts.Store.Snapshot().Level(); got != level {
				return fmt.Errorf("%s is at level %d, want %d", s.name, got, level)
			}
		}
		return nil
	})
}

func TestTheLevelRisesOnceEveryServerHoldsIt(t *testing.T) {
	c := newCluster(t)
	c.edit("old", func(m *model.Member) {
		m.Name, m.NodeID, m.Status, m.Server = "old", "id-old", model.MemberAlive, &model.ServerInfo{Level: 1, ReadReplica: true}
	})
	servers := c.form(2)
	newer, err := state.ResumeClock.Proposal(struct{}{})
	require.NoError(t, err)
	_, err = leaderOf(t, servers...).Propose(t.Context(), newer)
	require.ErrorIs(t, err, model.ErrUnsupported)
	archive := state.NewStore().Snapshot()
	archive.Generation = state.Level
	require.ErrorContains(t, leaderOf(t, servers...).Restore(t.Context(), archive), "until every server is upgraded")
	write(t, "one", servers...)
	awaitLevel(t, 1, servers...)

	c.edit("old", func(m *model.Member) { m.Status = model.MemberLeft })
	awaitLevel(t, state.Level, servers...)
	_, err = leaderOf(t, servers...).Propose(t.Context(), newer)
	require.NoError(t, err)
	require.ErrorContains(t, servers[0].checkAdmissible(voter("old", "host:1"), model.ServerStatus{Level: 1}), "upgrade it")
}

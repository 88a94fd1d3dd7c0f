package consensus

import (
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/internal/model"
	"muster/internal/state"
)

// oldAgents is a fleet that remembers what it is told to.
type oldAgents struct {
	memories atomic.Pointer[[]model.Memory]
	callTime time.Duration
}

func (f *oldAgents) Remembered() []model.Memory {
	if memories := f.memories.Load(); memories != nil {
		return slices.Clone(*memories)
	}
	return nil
}
func (f *oldAgents) CallTime() time.Duration { return f.callTime }
func (f *oldAgents) Entered()                {}

func (f *oldAgents) around(s *server) { s.beforeStart = func() { s.SetFleet(f) } }

func awaitWaiting(t *testing.T, s *server, reason string) {
	t.Helper()
	testutil.Eventually(t, func() error {
		if why := s.Status().WaitingFor; !strings.Contains(why, reason) {
			return errors.New(why)
		}
		return nil
	})
}

func TestAnEmptyServerGivesOldAgentsTimeToCall(t *testing.T) {
	awaitWaiting(t, newCluster(t).add("a", 1, (&oldAgents{callTime: time.Hour}).around), "1h0m0s to call")
}

func TestAnyFounderThatHearsOfAnOldClusterHoldsUpTheRest(t *testing.T) {
	c, fleet := newCluster(t), &oldAgents{}
	fleet.memories.Store(&[]model.Memory{{Name: "web", ClusterID: "old"}})
	b, a := c.add("b", 2, fleet.around), c.add("a", 2)
	awaitWaiting(t, a, "node web remembers cluster old")

	result, err := a.TakeOver(t.Context(), nil)
	require.NoError(t, err)
	require.Equal(t, []string{"old"}, result.Predecessors)
	_, err = a.TakeOver(t.Context(), []string{result.ClusterID})
	require.ErrorContains(t, err, "own ID")

	b.kill()
	b.start()
	require.Equal(t, []string{"old"}, b.Predecessors())
	late := c.add("late", 2)
	awaitPeers(t, "a b late", a, b, late)
	require.Equal(t, []string{"old"}, late.Predecessors())
}

// An archive of 0.1.0 names no cluster, and its agents may call only after the restore.
func TestARestoreTakesOverFromWhatItsNodesRemember(t *testing.T) {
	c, fleet := newCluster(t), &oldAgents{}
	s := c.form(1, fleet.around)[0]
	require.NoError(t, s.Inherit(t.Context(), "", map[string]bool{"id-web": true}))
	fleet.memories.Store(&[]model.Memory{{NodeID: "id-web", ClusterID: "old"}, {NodeID: "id-stray", ClusterID: "other"}})
	testutil.Eventually(t, func() error {
		if got := s.Predecessors(); !slices.Equal(got, []string{"old"}) {
			return errors.New("the predecessors are " + strings.Join(got, " "))
		}
		return nil
	})
}

// The command died after the cluster had started, and is run again.
func TestAReplacementServesNothingUntilItIsComplete(t *testing.T) {
	c, fleet := newCluster(t), &oldAgents{}
	fleet.memories.Store(&[]model.Memory{{Name: "web", ClusterID: "old"}})
	a, b := c.add("a", 2, fleet.around), c.add("b", 2, fleet.around)
	_, err := b.startCluster(t.Context(), nil)
	require.NoError(t, err)
	a.kill()
	a.start()
	follower := map[*server]*server{a: b, b: a}[leaderOf(t, a, b)]
	for _, s := range []*server{a, b} {
		require.Equal(t, []string{"old"}, s.Replacing())
		require.Empty(t, s.Predecessors())
	}
	_, err = follower.Recover(t.Context(), model.RecoveryRequest{})
	require.ErrorContains(t, err, "has no data to recover")

	require.NoError(t, follower.StartFrom(t.Context(), state.NewStore().Snapshot()))
	testutil.Eventually(t, func() error {
		if a.Replacing() != nil || b.Replacing() != nil || a.Predecessors() == nil || b.Predecessors() == nil {
			return errors.New("the replacement is not complete")
		}
		return nil
	})
	require.ErrorIs(t, follower.CheckWaiting(t.Context()), model.ErrConflict)
}

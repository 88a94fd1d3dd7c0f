package consensus

import (
	"errors"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/internal/model"
	"muster/internal/state"
)

func cleaningUp(s *server) { s.opts.Autopilot.CleanupDeadServers = true }

func TestAWipedServerReturnsWithANewIDAndCopiesASnapshot(t *testing.T) {
	servers := newCluster(t).form(3, cleaningUp, func(s *server) { s.opts.Tuning.TrailingLogs = 1 })
	write(t, "one", servers...)
	awaitNotes(t, []string{"one"}, servers...)
	for _, s := range servers {
		require.NoError(t, s.engine.Load().Snapshot().Error())
	}
	wiped, oldID := servers[0], servers[0].id()
	wiped.kill()
	require.NoError(t, os.RemoveAll(wiped.opts.Dir))
	wiped.opts.Expect = 1 // even so it starts no cluster of its own
	wiped.start()

	awaitNotes(t, []string{"one"}, wiped)
	require.NotEqual(t, oldID, wiped.id())
	testutil.Eventually(t, func() error {
		if _, isPeer := wiped.engine.Load().server(oldID); isPeer {
			return errors.New("the old disk is still a peer")
		}
		return nil
	})
	awaitPeers(t, "a b c", servers...)
}

func TestMinQuorumKeepsADeadServerUntilItIsReplaced(t *testing.T) {
	c := newCluster(t)
	servers := c.form(3, cleaningUp, func(s *server) { s.opts.Autopilot.MinQuorum = 3 })
	servers[2].kill()
	testutil.Eventually(t, func() error {
		if pm := leaderOf(t, servers...).leadership.Load().peerManager; pm != nil {
			for _, s := range pm.engine.servers() {
				if pm.statuses.get(s.ID).silentFor() > unreachableAfter+time.Second {
					return nil
				}
			}
		}
		return errors.New("autopilot has not had its chance yet")
	})
	awaitPeers(t, "a b c", servers...)
	awaitPeers(t, "a b d", append(servers, c.add("d", 0))...)
}

func TestADeadServerThatIsSaidToHaveLeftIsRemovedAndALiveOneIsNot(t *testing.T) {
	c := newCluster(t)
	servers := c.form(3)
	servers[2].kill()
	for _, name := range []string{"b", "c"} {
		c.edit(name, func(m *model.Member) { m.Status = model.MemberLeft })
	}
	awaitPeers(t, "a b", servers...)
}

func TestServersThatAllLeaveAtOnceStartAgain(t *testing.T) {
	servers := newCluster(t).form(3)
	write(t, "one", servers...)
	var leaving sync.WaitGroup
	for _, s := range servers {
		leaving.Go(func() { assert.NoError(t, s.Leave(t.Context())) })
	}
	leaving.Wait()
	for _, s := range servers {
		s.kill()
	}
	for _, s := range servers {
		s.start()
	}
	awaitPeers(t, "a b c", servers...)
	awaitNotes(t, []string{"one"}, servers...)
}

func TestTheOnlyVoterPromotesANewcomerBeforeLeaving(t *testing.T) {
	c := newCluster(t)
	first := c.form(1)[0]
	// With this threshold autopilot finds nobody healthy, and so promotes nobody.
	_, err := state.SetAutopilot.Submit(t.Context(), first, state.AutopilotChange{Config: model.AutopilotConfig{LastContactThreshold: -1}})
	require.NoError(t, err)
	second := c.add("b", 0)
	write(t, "one", first)
	awaitNotes(t, []string{"one"}, second)
	awaitPeers(t, "a b:nonvoter", first)
	require.NoError(t, first.Leave(t.Context()))
	first.kill()
	awaitPeers(t, "b", second)
}

func TestPlanVoters(t *testing.T) {
	// A peer is written as its name and traits. It is healthy and ready unless a trait says otherwise.
	parse := func(text string) (s peerFacts) {
		name, traits, _ := strings.Cut(text, ":")
		has := func(trait string) bool { return strings.Contains(traits, trait) }
		s = peerFacts{id: raft.ServerID(name), votes: has("votes") || has("leads"), leads: has("leads"), replica: has("replica"), misaddressed: has("misaddressed"), down: has("down")}
		s.healthy = !s.down && !s.misaddressed && !has("unhealthy")
		s.ready = s.healthy && !has("new")
		_, s.zone, _ = strings.Cut(traits, "@")
		return s
	}
	for _, test := range []struct {
		peers     string
		minQuorum int
		want      string
	}{
		{"a:leads b c:new d:replica", 0, "promote b"},
		{"a:leads b:votes,replica c:votes,replica", 0, "demote b"},
		{"a:leads,replica b:votes", 0, "lead b"},
		{"a:leads,replica", 0, "refuse a"},
		{"a:leads,replica b", 0, "promote b"},
		{"a:leads b:votes,replica c:votes,down", 0, "refuse b"},
		{"a:leads b:votes,replica c:votes", 3, "refuse b"},
		{"a:leads b:votes,misaddressed c:votes", 0, "demote b"},
		{"a:leads@1 b:@1 c:@2 d:@2", 0, "promote c"},
		{"a:votes@1 b:leads@1 c:votes@2", 0, "demote a"},
		{"a:leads@1 b:votes,unhealthy@2 c:@2", 0, ""},
		{"a:leads@1 b:votes,down@2 c:@2", 0, "promote c"},
		{"a:leads@1 b:votes,down@2 c:votes@2", 0, "demote b"},
		{"a:leads@1 b:votes,down@2 c:new@2", 0, ""},
	} {
		var peers []peerFacts
		for text := range strings.FieldsSeq(test.peers) {
			peers = append(peers, parse(text))
		}
		changes, refused := planVoters(peers, test.minQuorum)
		var got []string
		for verb, ids := range map[string][]raft.ServerID{"promote": changes.Promotions, "demote": changes.Demotions, "refuse": refused, "lead": {changes.Leader}} {
			for _, id := range ids {
				if id != "" {
					got = append(got, verb+" "+string(id))
				}
			}
		}
		assert.Equal(t, test.want, strings.Join(got, ", "), test.peers)
	}
}

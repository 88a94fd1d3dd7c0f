package consensus

import (
	"crypto/rand"
	"errors"
	"strings"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/internal/model"
)

func TestWhoMayStartACluster(t *testing.T) {
	srv := func(name string, info model.ServerInfo) model.Member {
		return model.Member{Boot: model.Boot{NodeID: name}, Name: name, Status: model.MemberAlive, Server: &info}
	}
	with := func(m model.Member, status model.MemberStatus, cluster string) model.Member {
		m.Status, m.ClusterID = status, cluster
		return m
	}
	two, lone := model.ServerInfo{Expect: 2}, model.ServerInfo{Bootstrap: true}
	for name, test := range map[string]struct {
		self    model.ServerInfo
		expect  int
		others  []model.Member
		refusal string
	}{
		"enough":                  {two, 2, []model.Member{srv("a", two)}, ""},
		"too few":                 {two, 2, nil, "found 1 of the 2"},
		"a dead one is not one":   {two, 2, []model.Member{with(srv("a", two), model.MemberFailed, "")}, "found 1 of the 2"},
		"nor is a replica":        {two, 2, []model.Member{srv("a", model.ServerInfo{Expect: 2, ReadReplica: true})}, "found 1 of the 2"},
		"another count":           {two, 2, []model.Member{srv("a", model.ServerInfo{Expect: 3})}, "bootstrap_expect = 3"},
		"never":                   {model.ServerInfo{}, 0, nil, "never starts one"},
		"a server has a cluster":  {lone, 1, []model.Member{with(srv("a", two), model.MemberAlive, "x")}, "cluster x"},
		"a lower lone server":     {lone, 1, []model.Member{srv("a", lone)}, "a is about to"},
		"a higher lone server":    {lone, 1, []model.Member{srv("z", lone)}, ""},
		"a lone one among others": {lone, 1, []model.Member{srv("a", two)}, ""},
	} {
		self := srv("m", test.self)
		_, err := candidates(self, append(test.others, self), test.expect)
		if test.refusal == "" {
			require.NoError(t, err, name)
		} else {
			require.ErrorContains(t, err, test.refusal, name)
		}
	}
}

func wrongPort(s *server) { s.info.RPCPort = 1 }

func TestAServerAtTheWrongAddressIsNoFounderAndNoPeer(t *testing.T) {
	c := newCluster(t)
	c.add("a", 2, wrongPort)
	b := c.add("b", 2)
	testutil.Eventually(t, func() error {
		if why := b.Status().WaitingFor; !strings.Contains(why, "a is not at its advertised address") {
			return errors.New(why)
		}
		return nil
	})
	servers := []*server{b, c.add("c", 2)}
	testutil.Eventually(t, func() error {
		if leaderOf(t, servers...).Status().Unreached["a"] == "" {
			return errors.New("a is not reported")
		}
		return nil
	})
	awaitPeers(t, "b c", servers...)
}

// The proposer reserved everyone, got as far as one server, and died.
func TestFoundersFinishWhatADeadProposerBegan(t *testing.T) {
	c := newCluster(t)
	servers := []*server{c.add("b", 3), c.add("c", 3)}
	key := secret(rand.Text())
	offer := membership{Lineage: key.seal("begun", nil), Secret: key, Founders: []raft.Server{voter("id-a/disk", "127.0.0.1:1")}}
	for _, s := range servers {
		offer.Founders = append(offer.Founders, serverOf(s.gossip.Self()))
		require.NoError(t, s.reserve(offer))
	}
	rival := membership{Lineage: key.seal("rival", nil), Secret: key}
	require.ErrorContains(t, servers[1].enterCluster(rival), "another server is starting")
	require.NoError(t, servers[0].enterCluster(offer))

	write(t, "one", servers...)
	awaitNotes(t, []string{"one"}, servers...)
	require.ErrorContains(t, servers[1].enterCluster(rival), "belongs to cluster begun")
}

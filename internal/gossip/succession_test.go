package gossip

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
)

func succeeding(ids ...string) option {
	return func(o *Options) { o.Predecessors = func() []string { return ids } }
}

func remembering(id string) option { return func(o *Options) { o.Self.ClusterID = id } }

func (a agent) recall(t *testing.T, other agent) Outcome {
	return a.join(t.Context(), []string{other.addr()}, nil, fromMemory)[0]
}

func TestAClientKeepsItsClusterUntilItLeaves(t *testing.T) {
	t.Parallel()
	for _, rejoin := range []bool{false, true} {
		var saved atomic.Value
		old := start(t, "old", server("cluster-1"))
		client := start(t, "client", func(o *Options) {
			o.SaveClusterID, o.RejoinAfterLeave = func(id string) error { saved.Store(id); return nil }, rejoin
		}).mustJoin(t, old)
		waitFor(t, "the ID", func() bool { return saved.Load() == "cluster-1" })
		old.Close()
		see(t, "client old:failed", client)

		stranger := start(t, "stranger", server("cluster-2"), at(old.Self().Addr))
		wantRefusal(t, client.try(stranger.addr()), "take-over cluster-1")
		wantRefusal(t, stranger.try(client.addr()), "take-over cluster-1")
		require.Equal(t, []model.Memory{{NodeID: "id-client", Name: "client", ClusterID: "cluster-1"}}, stranger.Remembered())

		require.NoError(t, client.Leave())
		require.Equal(t, rejoin, saved.Load() == "cluster-1")
	}
}

func TestAClientFollowsASuccessorOnlyWhenAskedAndAlone(t *testing.T) {
	t.Parallel()
	old := start(t, "old", server("cluster-1"), slowToJudge)
	client := start(t, "client", slowToJudge).mustJoin(t, old)
	other := start(t, "other", remembering("cluster-1"))
	next := start(t, "next", server("cluster-2"), succeeding("cluster-1"))
	wantRefusal(t, client.try(next.addr()), "has taken over")

	old.Close()
	wantRefusal(t, client.recall(t, next), "its own join list")
	wantRefusal(t, next.try(client.addr()), "its own join list")
	see(t, "client next", client.mustJoin(t, next))
	require.Equal(t, "cluster-2", client.Self().ClusterID)

	// A join list may name clients only.
	see(t, "client next other", other.mustJoin(t, client), next)
	require.Empty(t, next.Refusals())
	require.Empty(t, next.Remembered())
}

func TestClientsThatMetTheWaitingServersFollowThem(t *testing.T) {
	t.Parallel()
	var predecessors atomic.Pointer[[]string]
	predecessors.Store(new([]string))
	next := start(t, "next", server(""), func(o *Options) { o.Predecessors = func() []string { return *predecessors.Load() } })
	a := start(t, "a", remembering("cluster-1")).mustJoin(t, next)
	b := start(t, "b", remembering("cluster-1")).mustJoin(t, next)
	require.Len(t, next.Remembered(), 2)

	require.NoError(t, next.Update(func(m *model.Member) { m.ClusterID = "cluster-2" }))
	see(t, "next", next)
	see(t, "a b", a, b)
	predecessors.Store(&[]string{"cluster-1"})
	see(t, "a b next", next, a.mustJoin(t, next), b.mustJoin(t, next))
}

func TestADatacenterIsOneClusterUntilItIsSucceededOrRetired(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "clusters")
	saving := func(o *Options) { o.ClustersFile = file }
	far := func(name, cluster string, options ...option) agent {
		return start(t, name, append(options, onWAN, datacenter("dc2"), server(cluster))...)
	}
	home := start(t, "home", onWAN, server("own"), saving)
	far("old", "cluster-1").mustJoin(t, home).Close()
	home.Close()

	home = start(t, "home", onWAN, server("own"), saving)
	stranger := far("stranger", "cluster-2")
	wantRefusal(t, stranger.try(home.addr()), "take-over cluster-1")
	wantRefusal(t, home.try(stranger.addr()), "take-over cluster-1")
	require.Equal(t, "cluster-1", stranger.Remembered()[0].ClusterID)
	wantRefusal(t, home.recall(t, start(t, "unknown", onWAN, datacenter("dc9"), server("cluster-9"))), "join -wan")

	// A server that the successor does not call hears of it from the others.
	second := start(t, "second", onWAN, server("own")).mustJoin(t, home)
	second.edit(func(r *roster) { r.chosen["dc2"] = "cluster-1" })
	next := far("next", "cluster-3", succeeding("cluster-1"))
	wantRefusal(t, home.recall(t, next), "has taken over")
	see(t, "home next second", next.mustJoin(t, home), home, second)

	require.NoError(t, next.Leave())
	waitFor(t, "the datacenter to be forgotten", func() bool { return home.ClusterOf("dc2") == "" })
	stranger.mustJoin(t, home)
}

func TestAServerThatLeftIsForgotten(t *testing.T) {
	t.Parallel()
	stays, leaves := start(t, "stays", server("cluster-1")), start(t, "leaves", server("cluster-1"))
	file := filepath.Join(t.TempDir(), "peers")
	require.NoError(t, os.WriteFile(file, []byte(stays.addr()+"\n"+leaves.mustJoin(t, stays).addr()), 0o600))
	client := start(t, "client")
	client.keepJoining(t, JoinOptions{PeersFile: file})
	see(t, "client leaves stays", client, leaves)
	require.NoError(t, leaves.Leave())
	waitFor(t, "the address to go", func() bool {
		text, _ := os.ReadFile(file)
		return strings.TrimSpace(string(text)) == stays.addr()
	})
}

func TestHowLongAnEmptyServerWaitsForCallers(t *testing.T) {
	t.Parallel()
	s, peer := start(t, "s", server("")), start(t, "peer", server(""))
	callTime := func(list ...string) any {
		joiner, stop := s.keepJoining(t, JoinOptions{RetryJoin: list})
		defer stop()
		return joiner.CallTime()
	}
	require.Zero(t, callTime())
	require.Zero(t, callTime(s.addr()))
	require.Equal(t, shortCallTime, callTime(s.addr(), peer.addr()))
	require.Equal(t, longCallTime, callTime(s.addr(), peer.addr(), nowhere(t)))
}

func TestAServerRemovedFromTheLANGoesFromTheWAN(t *testing.T) {
	t.Parallel()
	var lans, wans []agent
	for _, name := range []string{"a", "b"} {
		wan := start(t, name, onWAN, server("cluster-1"))
		lan := start(t, name, server("cluster-1"), func(o *Options) {
			o.Self.Boot, o.Self.Server.WANPort = wan.Self().Boot, wan.Self().Addr.Port()
		})
		lans, wans = append(lans, lan), append(wans, wan)
	}
	go Bridge(t.Context(), lans[0].Pool, wans[0].Pool)
	client := start(t, "client").mustJoin(t, lans[1].mustJoin(t, lans[0]))
	see(t, "a b", wans[0])
	lans[1].Close()
	wans[1].Close()
	see(t, "a b:failed client", client, lans[0])
	for _, step := range []struct {
		prune bool
		wan   string
	}{{false, "a b:left"}, {true, "a"}} {
		_, err := client.ForceLeave(t.Context(), "b", step.prune)
		require.NoError(t, err)
		see(t, step.wan, wans[0])
	}
}

package consensus

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/internal/model"
)

// loseQuorum writes "one" everywhere and kills all but the first few servers.
func loseQuorum(t *testing.T, size, surviving int) []*server {
	servers := newCluster(t).form(size)
	write(t, "one", servers...)
	awaitNotes(t, []string{"one"}, servers...)
	for _, s := range servers[surviving:] {
		s.kill()
	}
	return servers
}

func recoverFrom(t *testing.T, s *server, req model.RecoveryRequest) (plan model.RecoveryPlan) {
	t.Helper()
	testutil.Eventually(t, func() (err error) {
		plan, err = s.Recover(t.Context(), req)
		return err
	})
	return plan
}

func TestWhenARecoveryCanLoseWrites(t *testing.T) {
	for _, test := range []struct {
		voters, surviving int
		announced         bool
		want              string
	}{
		{2, 1, false, "safe"}, {4, 2, false, "safe"}, {6, 3, false, "safe"},
		{2, 1, true, "risky"}, {3, 1, false, "risky"}, {4, 1, false, "risky"}, {5, 2, false, "risky"},
		{3, 2, false, "refused"}, {1, 1, false, "refused"},
	} {
		peers := []model.Peer{{NodeID: "replica"}}
		for i := range test.voters {
			peers = append(peers, model.Peer{NodeID: fmt.Sprint(i), Voter: true})
		}
		var survivors []survivor
		for _, peer := range peers[:1+test.surviving] {
			survivors = append(survivors, survivor{model.ServerStatus{NodeID: peer.NodeID, Peers: peers}, test.announced})
		}
		got := "safe"
		if plan, err := planRecovery(survivors, 0); err != nil {
			got = "refused"
		} else if plan.LossRisk != "" {
			got = "risky"
		}
		require.Equal(t, test.want, got, "%+v", test)
	}
}

func TestTheLogWithTheHighestTermIsKept(t *testing.T) {
	peers := []model.Peer{{NodeID: "x", Voter: true}}
	at := func(name string, term, index uint64) survivor {
		return survivor{ServerStatus: model.ServerStatus{Name: name, Peers: peers, Log: model.LogPosition{Term: term, Index: index}}}
	}
	plan, err := planRecovery([]survivor{at("long", 2, 90), at("best", 3, 11), at("short", 3, 10)}, 0)
	require.NoError(t, err)
	require.Equal(t, "best", plan.Stay[0].Name)
}

func TestARecoveryGoesOnFromASnapshotThatWasStoredAndNotYetInstalled(t *testing.T) {
	s := loseQuorum(t, 2, 1)[0]
	e := s.engine.Load()
	sink, err := s.storage.snapshots.Create(1, e.LastIndex()+100, e.CurrentTerm(), raft.Configuration{Servers: e.servers()}, 1, e.transport)
	require.NoError(t, err)
	require.NoError(t, savedState{s.opts.Store.Snapshot()}.Persist(sink))

	recoverFrom(t, s, model.RecoveryRequest{})
	write(t, "two", s)
	s.kill()
	s.start()
	require.Subset(t, s.notes(), []string{"one", "two"})
}

func TestTwoOfFourRecoverAndTheDroppedAreFenced(t *testing.T) {
	servers := loseQuorum(t, 4, 2)
	before := servers[0].opts.Store.Snapshot()
	plan := recoverFrom(t, servers[1], model.RecoveryRequest{})
	require.Len(t, plan.Dropped, 2)
	require.Empty(t, plan.LossRisk)
	write(t, "two", servers...)
	require.NotEqual(t, before.History(), leaderOf(t, servers...).opts.Store.Snapshot().History())
	_, err := servers[0].Recover(t.Context(), model.RecoveryRequest{})
	require.ErrorContains(t, err, model.NothingToRecover)

	for _, s := range servers[2:] {
		s.start()
	}
	awaitPeers(t, "a b c d", servers...)
	awaitNotes(t, []string{"one", "two"}, servers...)
	aside, _ := filepath.Glob(servers[3].opts.Dir + ".before-recovery-*/" + logDir)
	require.Len(t, aside, 1)
}

func TestAnOldMajorityThatWentOnWritingRejoinsEmpty(t *testing.T) {
	servers := loseQuorum(t, 3, 1)
	survivor, majority := servers[0], servers[1:]
	recoverFrom(t, survivor, model.RecoveryRequest{DryRun: true})
	_, err := survivor.Recover(t.Context(), model.RecoveryRequest{})
	require.ErrorContains(t, err, "-accept-data-loss")
	_, err = survivor.Recover(t.Context(), model.RecoveryRequest{AcceptDataLoss: true, Plan: "another"})
	require.ErrorContains(t, err, "changed since the plan")
	recoverFrom(t, survivor, model.RecoveryRequest{AcceptDataLoss: true})
	write(t, "kept", survivor)
	survivor.kill()

	for _, s := range majority {
		s.start()
	}
	write(t, "lost", majority...)
	survivor.start()
	awaitNotes(t, []string{"one", "kept"}, servers...)
}

func TestForksRefuseEachOtherAndKeepTheirData(t *testing.T) {
	servers := loseQuorum(t, 2, 0)
	for _, s := range servers {
		s.start()
		recoverFrom(t, s, model.RecoveryRequest{})
		write(t, s.name, s)
		s.kill()
	}
	for _, s := range servers {
		s.start()
	}
	for i, s := range servers {
		testutil.Eventually(t, func() error {
			if s.Status().Unreached[servers[1-i].name] != errOtherEpoch.Error() {
				return errors.New("the fork is not reported")
			}
			return nil
		})
		awaitNotes(t, []string{"one", s.name}, s)
	}
}

func TestOnlyServersCanFenceOrFreeze(t *testing.T) {
	s := newCluster(t).form(1)[0]
	own := s.record.Load().Lineage
	forged := secret("guess").seal(own.ClusterID, []string{"x"})
	require.NoError(t, s.authorize(request{Verb: verbStatus, To: s.id(), Lineage: forged}, "challenge"))
	for _, v := range []verb{verbRaft, verbFreeze, verbRecover, verbLeave} {
		req := request{Verb: v, To: s.id(), Lineage: own, Proof: s.record.Load().Secret.proof("an earlier challenge")}
		require.ErrorContains(t, s.authorize(req, "challenge"), "does not know the caller")
	}
	write(t, "one", s)
	require.Equal(t, own, s.record.Load().Lineage)
}

func TestAnOpenAnnouncementIsReportedEvenAfterARestart(t *testing.T) {
	servers := newCluster(t).form(2)
	leader := leaderOf(t, servers...)
	other := without(servers, leader)[0]
	require.NoError(t, leader.engine.Load().appendMark(markAnnounce, nil))
	leader.kill()
	other.kill()
	other.start()
	require.Contains(t, recoverFrom(t, other, model.RecoveryRequest{DryRun: true}).LossRisk, "voters were changing")
}

func TestARecoveryIsCompletedAfterACrashThatLeftOnlyItsIntent(t *testing.T) {
	s := loseQuorum(t, 2, 0)[0]
	stored, rec, err := openStorage(s.opts.Dir, s.opts.Logger)
	require.NoError(t, err)
	end, err := stored.end()
	require.NoError(t, err)
	rec.Lineage, rec.Recovery = rec.Secret.seal(rec.Lineage.ClusterID, []string{"x"}), &recovery{Index: end + 1}
	require.NoError(t, errors.Join(stored.saveRecord(rec), stored.close()))
	for range 2 {
		s.start()
		awaitPeers(t, "a", s)
		require.Len(t, s.opts.Store.Snapshot().NodeEvents(s.opts.NodeID), 1)
		awaitNotes(t, []string{"one"}, s)
		s.kill()
	}
}

func TestACrashWhileSettingDataAsideLeavesTheNewLog(t *testing.T) {
	s := newCluster(t).form(1)[0]
	id := s.id()
	s.kill()
	require.NoError(t, os.Rename(s.opts.Dir, s.opts.Dir+nextSuffix))
	s.start()
	require.Equal(t, id, s.id())
}

func TestPeersFileWaitsForEveryListedServer(t *testing.T) {
	servers := loseQuorum(t, 4, 0)[:2]
	const text = "\ufeff[\r\n" + `{"id": "id-a", "address": "127.0.0.1:1", "non_voter": false}, {"id": "id-b", "address": "127.0.0.1:1"}]`
	for _, s := range servers {
		require.NoError(t, os.WriteFile(filepath.Join(s.opts.Dir, peersFile), []byte(text), 0o600))
	}
	servers[0].start()
	listed, err := readPeersFile(servers[0].opts.Dir)
	require.NoError(t, err)
	require.ErrorContains(t, servers[0].recoverListed(listed), "id-b does not answer")
	servers[1].start()
	awaitPeers(t, "a b", servers...)
	awaitNotes(t, []string{"one"}, servers...)
	for _, s := range servers {
		testutil.Eventually(t, func() error {
			if listed, _ := readPeersFile(s.opts.Dir); listed != nil {
				return errors.New("the file is still there")
			}
			return nil
		})
	}
}

func TestABadPeersFileIsRefused(t *testing.T) {
	for _, text := range []string{"", "[]", `["10.0.0.1:8300"]`, `[{"id": "a"}]`} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, peersFile), []byte(text), 0o600))
		_, err := readPeersFile(dir)
		require.ErrorContains(t, err, "peers.json must be a list like", text)
	}
}

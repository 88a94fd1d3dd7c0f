package consensus

import (
	"bytes"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
)

// heldSnapshots counts the snapshots that arrive, and takes none before it is released.
type heldSnapshots struct {
	raft.SnapshotStore
	arrived  atomic.Int32
	released chan struct{}
}

func (h *heldSnapshots) Create(version raft.SnapshotVersion, index, term uint64, servers raft.Configuration, serversIndex uint64, t raft.Transport) (raft.SnapshotSink, error) {
	h.arrived.Add(1)
	<-h.released
	return h.SnapshotStore.Create(version, index, term, servers, serversIndex, t)
}

// A catchUpFixture is a leader that keeps almost no log, and a replica that needs its snapshot.
type catchUpFixture struct {
	t               *testing.T
	cluster         *cluster
	leader, replica *server
	notes           []string
}

func newCatchUpFixture(t *testing.T) *catchUpFixture {
	c := newCluster(t)
	n := &catchUpFixture{t: t, cluster: c, leader: c.form(1, func(s *server) { s.opts.Tuning.TrailingLogs = 1 })[0]}
	n.write()
	n.compact()
	return n
}

func (n *catchUpFixture) write() {
	for range 5 {
		n.notes = append(n.notes, fmt.Sprint(len(n.notes)))
		write(n.t, n.notes[len(n.notes)-1], n.leader)
	}
}

func (n *catchUpFixture) compact() { require.NoError(n.t, n.leader.engine.Load().Snapshot().Error()) }

func (n *catchUpFixture) addReplica(changes ...func(*server)) {
	n.replica = n.cluster.add("replica", 0, append(changes, func(s *server) { s.info.ReadReplica = true })...)
}

func TestAServerCatchesUpFromOneSnapshotThoughWritesOutrunTheLog(t *testing.T) {
	n := newCatchUpFixture(t)
	held := &heldSnapshots{released: make(chan struct{})}
	n.addReplica(func(s *server) {
		s.beforeStart = func() { held.SnapshotStore, s.storage.snapshots = s.storage.snapshots, held }
	})
	testutil.Eventually(t, func() error {
		if held.arrived.Load() == 0 {
			return errors.New("no snapshot has been sent")
		}
		return nil
	})
	n.write()
	n.compact()
	close(held.released)
	awaitNotes(t, n.notes, n.replica)
	require.EqualValues(t, 1, held.arrived.Load())
}

// A leader that loses an answer sends the same message again.
func TestRepeatedMessagesAfterASnapshotAreAcceptedAndLoseNothing(t *testing.T) {
	n := newCatchUpFixture(t)
	n.addReplica()
	n.write()
	awaitNotes(t, n.notes, n.replica)

	e := n.leader.engine.Load()
	to, _ := e.server(n.replica.id())
	header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(e.self.ID), Addr: []byte(e.self.Address)}
	snapshot, err := n.leader.storage.newestSnapshot()
	require.NoError(t, err)
	var next raft.Log
	require.NoError(t, e.logs.GetLog(snapshot.Index+1, &next))
	appendAgain := func() {
		t.Helper()
		var answer raft.AppendEntriesResponse
		require.NoError(t, e.transport.AppendEntries(to.ID, to.Address, &raft.AppendEntriesRequest{
			RPCHeader: header, Term: e.CurrentTerm(), PrevLogEntry: snapshot.Index, PrevLogTerm: snapshot.Term, Entries: []*raft.Log{&next},
		}, &answer))
		require.True(t, answer.Success)
	}
	installAgain := func(index uint64) error {
		_, source, err := n.leader.storage.snapshots.Open(snapshot.ID)
		require.NoError(t, err)
		defer source.Close()
		var data bytes.Buffer
		_, err = data.ReadFrom(source)
		require.NoError(t, err)
		return e.transport.InstallSnapshot(to.ID, to.Address, &raft.InstallSnapshotRequest{
			RPCHeader: header, SnapshotVersion: snapshot.Version, Term: e.CurrentTerm(), LastLogIndex: index, LastLogTerm: snapshot.Term,
			Configuration: raft.EncodeConfiguration(raft.Configuration{Servers: e.servers()}), ConfigurationIndex: snapshot.ConfigurationIndex,
			Size: snapshot.Size,
		}, new(raft.InstallSnapshotResponse), &data)
	}

	appendAgain()
	require.ErrorContains(t, installAgain(snapshot.Index-1), "this server has one that ends at")
	require.NoError(t, installAgain(snapshot.Index))
	require.NoError(t, n.replica.storage.logs.GetLog(next.Index, new(raft.Log)), "an acknowledged entry is gone")
	appendAgain()
	n.write()
	awaitNotes(t, n.notes, n.replica)

	n.replica.kill()
	n.replica.start()
	appendAgain()
	awaitNotes(t, n.notes, n.replica)
}

func TestEntriesThatDoNotLeadToTheSnapshotAreRemoved(t *testing.T) {
	for term, wantFirst := range map[uint64]uint64{1: 1, 2: 4} {
		disk, err := openStores("", testutil.Logger(t))
		require.NoError(t, err)
		require.NoError(t, disk.seed(1, 1, &raft.Log{}, &raft.Log{}, &raft.Log{}, &raft.Log{}))
		sink, err := disk.snapshots.Create(raft.SnapshotVersionMax, 3, term, raft.Configuration{}, 0, nil)
		require.NoError(t, err)
		require.NoError(t, sink.Close())

		log := alignedLog{disk.logs, disk, &engine{}}
		require.NoError(t, log.alignWithSnapshot())
		first, err := log.FirstIndex()
		require.NoError(t, err)
		require.Equal(t, wantFirst, first)
		var last raft.Log
		require.NoError(t, log.GetLog(3, &last))
		require.Equal(t, term, last.Term)
	}
}

func TestAnAbandonedRestoreDoesNotHoldUpSnapshots(t *testing.T) {
	s := newCluster(t).form(1)[0]
	e := s.engine.Load()
	require.NoError(t, e.appendMark(markPiece, []byte("the rest never came")))
	testutil.Eventually(t, func() error { return e.Snapshot().Error() })
}

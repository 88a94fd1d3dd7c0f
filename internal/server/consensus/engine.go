package consensus

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"muster/internal/lib/logging"
	"muster/internal/model"
)

// cachedEntries spares replication the disk. Each may hold a megabyte.
const cachedEntries = 64

// An engine is one run of Raft. Recovery and fencing replace it within a process.
type engine struct {
	*raft.Raft
	self      raft.Server
	timeout   time.Duration
	opened    time.Time // when this process opened the log
	logs      *watchedLog
	stable    raft.StableStore
	transport *transport
	links     *links
	queue     chan *proposal
	running   chan struct{} // closed once Raft is set
	restored  chan struct{}
	exclusive chan struct{} // held for a change of voters or a restore

	lease lease
	lag   lag
	clock leaderClock

	refusal      func() error
	resigned     atomic.Pointer[termTime] // the latest leadership that the disk ended
	asideChanged chan struct{}
	abandoned    atomic.Pointer[chan struct{}] // see resignation
	foundLeader  atomic.Pointer[string]        // see findLeader; nil while Raft can be believed

	makingRoom atomic.Bool // the disk is full, and what is left is for a snapshot

	transfers sync.Map                 // from a follower's ID to its latest transfer
	seam      atomic.Pointer[raft.Log] // the last entry of a snapshot that the log goes on from

	ctx    context.Context
	cancel context.CancelFunc
	tasks  sync.WaitGroup
}

// electionChatter would fill the log several times a second for as long as a quorum is lost.
var electionChatter = []string{"entering candidate state", "pre-vote campaign failed, waiting for election timeout"}

func (n *Node) raftConfig() *raft.Config {
	tuning, c := n.opts.Tuning, raft.DefaultConfig()
	c.LocalID, c.Logger = n.id(), logging.HCLog(n.log, electionChatter...)
	c.HeartbeatTimeout, c.ElectionTimeout, c.LeaderLeaseTimeout = tuning.timeout(), tuning.timeout(), tuning.timeout()
	c.ShutdownOnRemove = false
	c.NoSnapshotRestoreOnStart = true    // replay has done it
	c.SnapshotThreshold = math.MaxUint64 // the compactor decides
	c.TrailingLogs = n.tuning.Load().TrailingLogs
	return c
}

// startEngine runs Raft on the storage. The caller holds mu.
func (n *Node) startEngine() error {
	if err := n.ctx.Err(); err != nil {
		return err
	}
	if err := n.storage.checkWritable(); err != nil {
		return err
	}
	config := n.raftConfig()
	e := &engine{
		self: voter(n.id(), n.gossip.Self().RPCAddr().String()), logs: n.storage.logs,
		queue: make(chan *proposal, queueLength), exclusive: make(chan struct{}, 1),
		restored: make(chan struct{}, 1), running: make(chan struct{}),
		timeout: config.HeartbeatTimeout, stable: n.storage.stable, lease: lease{accepted: map[raft.ServerID]termTime{}},
		refusal: n.Refusal, asideChanged: make(chan struct{}, 1), opened: n.opened,
	}
	cache, err := raft.NewLogCache(cachedEntries, &patientLog{watchedLog: e.logs, engine: e})
	if err != nil {
		return err
	}
	logs := splicedLog{cache, n.storage, e}
	if err := n.prepareLog(logs); err != nil {
		return fmt.Errorf("prepare the Raft log: %w", err)
	}
	e.ctx, e.cancel = context.WithCancel(n.ctx)
	e.links = newLinks(n, e)
	e.transport = newTransport(e, config.Logger)
	snapshots := risingSnapshots{n.storage.snapshots, n.storage}
	if e.Raft, err = raft.NewRaft(config, splicingFSM{n.fsm, logs}, logs, patientStore{e.stable, e}, snapshots, e.transport); err != nil {
		e.cancel()
		return errors.Join(fmt.Errorf("start Raft: %w", err), e.transport.Close())
	}
	close(e.running)
	go e.appendProposals() // not waited for: Raft may leave its last future unanswered
	e.tasks.Go(func() { n.followLead(e) })
	e.tasks.Go(e.links.dropStale)
	e.tasks.Go(func() { e.transport.receive(n.fsm) })
	e.tasks.Go(func() { n.measureLag(e) })
	e.tasks.Go(func() { n.watchDisk(e) })
	e.tasks.Go(func() { n.saveProgress(e) })
	e.tasks.Go((&compactor{engine: e, storage: n.storage, logs: logs, tuning: &n.tuning, log: n.log}).run)
	n.engine.Store(e)

	// A sole voter has nobody to wait for.
	if voters := e.voters(); len(voters) == 1 && voters[0].ID == e.self.ID {
		e.tasks.Go(e.transport.campaign)
	}
	return nil
}

// prepareLog finishes what a stop cut short. An installed snapshot comes first, as
// the entries of a recovery follow it.
func (n *Node) prepareLog(logs splicedLog) error {
	if err := logs.splice(); err != nil {
		return err
	}
	end, err := n.storage.end()
	if err != nil {
		return err
	}
	return errors.Join(n.seedFounders(end), n.seedRecovery(end), n.replay())
}

// stopEngine stops Raft, if it runs. The caller holds mu.
func (n *Node) stopEngine() {
	if e := n.engine.Swap(nil); e != nil {
		stopped := e.Shutdown()
		e.cancel()
		_ = e.transport.Close() // ends the calls that Raft waits for
		_ = stopped.Error()     // always nil
		e.tasks.Wait()
	}
}

// servers returns the latest configuration in the log, committed or not. Do not change it.
func (e *engine) servers() []raft.Server { return e.GetConfiguration().Configuration().Servers }

func (e *engine) voters() []raft.Server {
	return slices.DeleteFunc(slices.Clone(e.servers()), func(s raft.Server) bool { return s.Suffrage != raft.Voter })
}

func (e *engine) server(id raft.ServerID) (raft.Server, bool) {
	for _, s := range e.servers() {
		if s.ID == id {
			return s, true
		}
	}
	return raft.Server{}, false
}

func (e *engine) position() model.LogPosition {
	stats := e.Stats() // the only place where Raft shows the term of its last entry
	log, snapshot := statsPosition(stats, "log"), statsPosition(stats, "snapshot")
	if log.Index >= snapshot.Index {
		return log
	}
	return snapshot
}

// statsPosition reads the end of the "log" or the "snapshot" from Raft's figures.
func statsPosition(stats map[string]string, of string) model.LogPosition {
	term, _ := strconv.ParseUint(stats["last_"+of+"_term"], 10, 64)
	index, _ := strconv.ParseUint(stats["last_"+of+"_index"], 10, 64)
	return model.LogPosition{Term: term, Index: index}
}

// await returns a future's error in the model's terms. It gives up when the
// engine stops, as Raft does not always answer then.
func (e *engine) await(future raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- future.Error() }()
	select {
	case err := <-done:
		return outcome(err)
	case <-e.ctx.Done():
		return outcome(raft.ErrRaftShutdown)
	}
}

// outcome tells an entry that was never appended from one that may yet commit.
func outcome(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, raft.ErrNotLeader), errors.Is(err, raft.ErrLeadershipTransferInProgress):
		return model.ErrNoLeader
	}
	return model.ErrUncertain.Errorf("%w", err)
}

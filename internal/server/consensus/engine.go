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

// cachedEntries is how many recent entries replication can read without the disk. It is
// small because each may hold a megabyte.
const cachedEntries = 64

// An engine is one run of Raft, with the goroutines that serve it. A recovery stops the
// engine and starts another within the same process.
type engine struct {
	*raft.Raft
	self        raft.Server
	timeout     time.Duration // Raft's heartbeat and election timeout
	opened      time.Time     // when this process opened the log
	logs        *monitoredLog
	stable      raft.StableStore
	transport   *transport
	streamLayer *streamLayer
	batcher     *batcher
	running     chan struct{} // closed once Raft is set
	restored    chan struct{} // signalled on the leader after a restore
	exclusive   chan struct{} // a lock, held for a configuration change, a restore or a rise in level

	lease lease
	lag   lag
	clock leaderClock

	refusal      func() error             // see Node.StandAside
	resigned     atomic.Pointer[termTime] // the latest term given up because of a slow disk
	asideChanged chan struct{}
	stoodAside   atomic.Pointer[chan struct{}] // see stoodAsideSignal
	foundLeader  atomic.Pointer[string]        // see findLeader; nil while Raft's own answer is used

	makingRoom atomic.Bool // the disk is full, and what is left is for a snapshot

	transfers   sync.Map                 // from a follower's ID to its latest transfer
	snapshotEnd atomic.Pointer[raft.Log] // see alignedLog.GetLog

	ctx    context.Context
	cancel context.CancelFunc
	tasks  sync.WaitGroup
}

// noisyMessages are Raft's log lines that repeat several times a second while there is no
// quorum.
var noisyMessages = []string{"entering candidate state", "pre-vote campaign failed, waiting for election timeout"}

func (n *Node) raftConfig() *raft.Config {
	tuning, c := n.opts.Tuning, raft.DefaultConfig()
	c.LocalID, c.Logger = n.id(), logging.HCLog(n.log, noisyMessages...)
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
		batcher: newBatcher(), exclusive: make(chan struct{}, 1),
		restored: make(chan struct{}, 1), running: make(chan struct{}),
		timeout: config.HeartbeatTimeout, stable: n.storage.stable, lease: lease{accepted: map[raft.ServerID]termTime{}},
		refusal: n.Refusal, asideChanged: make(chan struct{}, 1), opened: n.opened,
	}
	cache, err := raft.NewLogCache(cachedEntries, &retryingLog{monitoredLog: e.logs, engine: e})
	if err != nil {
		return err
	}
	logs := alignedLog{earlyLog{cache, e}, n.storage, e}
	if err := n.prepareLog(logs); err != nil {
		return fmt.Errorf("prepare the Raft log: %w", err)
	}
	e.ctx, e.cancel = context.WithCancel(n.ctx)
	e.streamLayer = newStreamLayer(n, e)
	e.transport = newTransport(e, config.Logger)
	snapshots := monotonicSnapshots{n.storage.snapshots, n.storage}
	e.Raft, err = raft.NewRaft(config, aligningFSM{n.fsm, logs}, logs, retryingStableStore{e.stable, e}, snapshots, e.transport)
	if err != nil {
		e.cancel()
		return errors.Join(fmt.Errorf("start Raft: %w", err), e.transport.Close())
	}
	close(e.running)
	go e.appendProposals() // not waited for: Raft may leave its last future unanswered
	e.tasks.Go(func() { n.watchLeadership(e) })
	e.tasks.Go(e.streamLayer.dropStale)
	e.tasks.Go(func() { e.transport.receive(n.fsm) })
	e.tasks.Go(func() { n.measureLag(e) })
	e.tasks.Go(func() { n.watchDisk(e) })
	e.tasks.Go(func() { n.saveProgress(e) })
	compaction := &compactor{engine: e, storage: n.storage, store: n.opts.Store, logs: logs, tuning: &n.tuning, log: n.log}
	e.tasks.Go(compaction.run)
	n.engine.Store(e)

	// The only voter need not wait for an election timeout.
	if voters := e.voters(); len(voters) == 1 && voters[0].ID == e.self.ID {
		e.tasks.Go(e.transport.campaign)
	}
	return nil
}

// prepareLog completes any bootstrap, snapshot install or recovery that is recorded but not
// yet in the log, and then replays the log. The snapshot comes first, because a recovery's
// entries follow it.
func (n *Node) prepareLog(logs alignedLog) error {
	if err := logs.alignWithSnapshot(); err != nil {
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
	e := n.engine.Swap(nil)
	if e == nil {
		return
	}
	stopped := e.Shutdown()
	e.cancel()
	_ = e.transport.Close() // ends the calls that Raft waits for
	_ = stopped.Error()     // always nil
	e.tasks.Wait()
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

// await waits for a future and returns its error, classified. It gives up when the engine
// stops, because a Raft that is shutting down may never complete the future.
func (e *engine) await(future raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- future.Error() }()
	select {
	case err := <-done:
		return classifyError(err)
	case <-e.ctx.Done():
		return classifyError(raft.ErrRaftShutdown)
	}
}

// classifyError returns model.ErrNoLeader if the entry was certainly not appended, so that
// it is safe to retry, and model.ErrUncertain if it may still commit.
func classifyError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, raft.ErrNotLeader), errors.Is(err, raft.ErrLeadershipTransferInProgress):
		return model.ErrNoLeader
	}
	return model.ErrUncertain.Errorf("%w", err)
}

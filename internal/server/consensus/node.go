// Package consensus runs Raft on a server. hashicorp/raft elects leaders and replicates the
// log. This package adds how a cluster starts, which servers vote, when a leader may answer
// reads, when the log is compacted, and how a cluster is restored or recovered after losing
// its quorum. DESIGN.md defines the terms and lists the files.
package consensus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"muster/internal/model"
	"muster/internal/rpc"
	"muster/internal/state"
)

// Options configure a Node.
type Options struct {
	Dir    string // empty keeps the log in memory
	NodeID string
	Store  *state.Store
	Dialer *rpc.Dialer
	// Expect is how many servers start a new cluster. With 0 this one never does.
	Expect int
	Tuning Tuning
	// Autopilot is the configuration that a new cluster starts with.
	Autopilot model.AutopilotConfig
	// ForceLeave tells gossip that a dead server, which autopilot removed, has left.
	ForceLeave func(ctx context.Context, nodeID string) error
	Logger     *slog.Logger
}

// Gossip is the LAN pool.
type Gossip interface {
	Self() model.Member
	All() []model.Member
	Changed() <-chan struct{}
	Probe(context.Context, netip.AddrPort) (model.Boot, error)
	Update(func(*model.Member)) error
}

// Node is this server's part in consensus.
type Node struct {
	opts      Options
	log       *slog.Logger
	gossip    Gossip
	fsm       *fsm
	members   serverDirectory
	idleConns connPool
	opened    time.Time

	tuning     atomic.Pointer[Tuning] // as last reloaded
	record     atomic.Pointer[record]
	engine     atomic.Pointer[engine] // nil until this server has a cluster
	leadership atomic.Pointer[leadership]
	leaving    atomic.Bool
	refusal    atomic.Pointer[error]  // see StandAside
	waiting    atomic.Pointer[string] // why it has no cluster yet

	verdict atomic.Pointer[model.AutopilotVerdict] // autopilot's latest, from when this server led

	// mu orders changes of record and engine. Serving requests never takes it.
	mu          sync.Mutex
	storage     *storage
	reservation reservation

	succession succession

	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	tasks   sync.WaitGroup
	started chan struct{}
	failed  chan error
	newer   chan lineage // see observeLineage
}

// Open reads the log, or makes an empty one. The node does nothing until Start.
func Open(opts Options) (*Node, error) {
	storage, rec, err := openStorage(opts.Dir, opts.Logger)
	if err != nil {
		return nil, err
	}
	n := &Node{opts: opts, log: opts.Logger, storage: storage, started: make(chan struct{}), failed: make(chan error, 1)}
	n.opened = time.Now()
	n.newer = make(chan lineage, 1)
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.fsm = &fsm{store: opts.Store, fail: n.fail}
	n.record.Store(&rec)
	n.Retune(opts.Tuning)
	n.setLeadership(leadership{})
	n.waiting.Store(new("it is still asking its join addresses"))
	return n, nil
}

// Advertise fills in what gossip tells others about this server's log.
func (n *Node) Advertise(self *model.Member) {
	rec := n.record.Load()
	self.ClusterID = rec.Lineage.ClusterID
	self.Server.DiskID, self.Server.Epoch, self.Server.Level = rec.DiskID, len(rec.Lineage.Epoch), state.Level
}

// Start runs Raft. A server with no cluster starts one only after asked is
// closed, which says that its join addresses have been tried.
func (n *Node) Start(gossip Gossip, asked <-chan struct{}) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.gossip, n.members.gossip = gossip, gossip
	listed, err := readPeersFile(n.opts.Dir)
	if err != nil {
		return err
	}
	if n.ClusterID() != "" {
		if err := n.startEngine(); err != nil {
			return err
		}
	}
	close(n.started)
	if listed != nil {
		n.tasks.Go(func() { n.followPeersFile(listed) })
	}
	n.tasks.Go(n.rejoinAfterRecoveries)
	n.tasks.Go(n.reportHealth)
	n.tasks.Go(func() { n.bootstrap(asked) })
	return nil
}

// Close stops Raft. A leader hands over first, so close the server port afterwards.
// It does not wait for a disk that hangs.
func (n *Node) Close() error {
	e, done := n.engine.Load(), make(chan error, 1)
	go func() {
		n.handOver()
		done <- n.stop()
	}()
	for {
		select {
		case err := <-done:
			return err
		case <-time.After(diskPoll):
		}
		if e != nil && e.logs.speed().pending > ioTimeout {
			return fmt.Errorf("the disk of %s hangs", n.opts.Dir)
		}
	}
}

func (n *Node) stop() error {
	n.cancel()
	n.mu.Lock()
	n.stopEngine()
	n.mu.Unlock()
	n.tasks.Wait()
	n.idleConns.close()
	return n.storage.close()
}

// Failed delivers the error after which this server must stop, since going on
// could let it diverge from the others.
func (n *Node) Failed() <-chan error { return n.failed }

func (n *Node) fail(err error) {
	select {
	case n.failed <- err:
		n.log.Error("this server cannot go on", "error", err)
	default:
	}
}

// ClusterID returns the ID of this server's cluster, or "" before it has one.
func (n *Node) ClusterID() string { return n.record.Load().Lineage.ClusterID }

// id returns this server's Raft ID.
func (n *Node) id() raft.ServerID { return serverID(n.opts.NodeID, n.record.Load().DiskID) }

// startWithRecord makes rec, which is already on disk, the current record, and starts Raft.
// The caller holds mu.
func (n *Node) startWithRecord(rec record) error {
	n.record.Store(&rec)
	err := errors.Join(n.startEngine(), n.gossip.Update(n.Advertise))
	if err != nil && n.ctx.Err() == nil {
		n.fail(err)
	}
	return err
}

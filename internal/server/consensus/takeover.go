package consensus

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"muster/internal/lib/pace"
	"muster/internal/model"
	"muster/internal/state"
)

// A take-over starts a new cluster in place of one whose servers have lost their data, and
// lets the old cluster's agents follow it. The danger is that agents follow an empty
// cluster while the real data is only slow to return, or is about to be restored. The order
// of the steps prevents that:
//
//  1. Servers do not bootstrap while an agent remembers another cluster, unless they hold a
//     permit for it. Only an operator's command gives one, and it expires within seconds.
//  2. The new cluster's record lists what it replaces. Its servers serve no data until they
//     have applied a new history (Replacing).
//  3. The leader starts that history, from an archive if there is one, with indexes above
//     the old cluster's.
//  4. Only then is the old cluster added to the predecessors, which is what lets its agents
//     follow.
//
// If the command dies after step 2, the cluster serves nothing until it is run again. If it
// dies after step 3, spreadPredecessors completes it.

const (
	// startTimeout covers an election and the longest wait before it: for agents to make
	// contact, or for gossip to notice that the old servers are gone.
	startTimeout = 30 * time.Second
	electionWait = 10 * time.Second
	// permitTTL is short, so that a command which failed starts no cluster later.
	permitTTL = 2 * bootstrapTimeout
)

// Replacing returns the clusters that this one was started to replace, for as long as this
// server has not applied the restore or the new history that completes that. It must
// serve no data meanwhile: its state is empty, and its indexes are below the old ones.
func (n *Node) Replacing() []string {
	if replaces := n.record.Load().Replaces; len(replaces) > 0 && n.opts.Store.Snapshot().History() == "" {
		return replaces
	}
	return nil
}

// takeOverUnfinished reports whether a take-over or restore started this cluster and got no
// further. A server that is only behind on the log differs in that it knows the
// predecessors.
func (n *Node) takeOverUnfinished() bool { return n.Replacing() != nil && len(n.Predecessors()) == 0 }

// TakeOver makes this cluster the successor of others: those given, or else those that
// agents remember. Servers that are waiting start a new, empty cluster for it.
func (n *Node) TakeOver(ctx context.Context, clusters []string) (result model.Succession, err error) {
	<-n.started
	// The work must outlast the request. A client agent that forwarded the command is
	// disconnected when the new cluster starts, and asks again once it has followed.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), startTimeout+2*electionWait)
	defer cancel()
	stop := context.AfterFunc(n.ctx, cancel)
	defer stop()
	switch {
	case n.ClusterID() == "" || n.takeOverUnfinished():
		clusters, err = n.startCluster(ctx, clusters)
	case slices.Contains(clusters, n.ClusterID()):
		err = model.ErrInvalid.Errorf("%s is this cluster's own ID: run the command on a server of the new cluster", n.ClusterID())
	case len(clusters) == 0:
		clusters = union(n.record.Load().Replaces, n.exchangePermits(ctx, nil))
		if len(clusters) == 0 && len(n.Predecessors()) == 0 {
			err = model.ErrFailed.Errorf("no agent that has called lately looks for another cluster: give its ID, " +
				"which is the muster_cluster tag in `muster members -detailed` on one of its agents")
		}
	}
	// The agents that follow must see indexes and fencing tokens above the old cluster's.
	if known := n.Predecessors(); err == nil && len(union(known, clusters)) > len(known) {
		err = n.startHistoryOnLeader(ctx, nil)
	}
	if err == nil {
		err = n.publishPredecessors(ctx, clusters)
	}
	return model.Succession{ClusterID: n.ClusterID(), Predecessors: n.Predecessors()}, err
}

// StartFrom starts a cluster on servers that are waiting, and restores a state into it.
// Only then does it take over from the remembered clusters, so that no agent sees it empty.
func (n *Node) StartFrom(ctx context.Context, snapshot *state.Snapshot) error {
	<-n.started
	clusters, err := n.startCluster(ctx, nil)
	if err != nil {
		return err
	}
	if err := n.startHistoryOnLeader(ctx, snapshot); err != nil {
		return model.ErrFailed.Errorf("cluster %s has started, and serves nothing until a restore succeeds: %w", n.ClusterID(), err)
	}
	return n.publishPredecessors(ctx, clusters)
}

// startHistory starts a new history, from a state if one is given. Call it on the leader.
func (n *Node) startHistory(ctx context.Context, snapshot *state.Snapshot) error {
	if snapshot != nil {
		return n.Restore(ctx, snapshot)
	}
	_, err := state.StartHistory.Submit(ctx, n, state.HistoryStart{ID: uuid.NewString()})
	return err
}

// startHistoryOnLeader has the leader call startHistory, and waits for an election if need
// be.
func (n *Node) startHistoryOnLeader(ctx context.Context, snapshot *state.Snapshot) error {
	giveUp := time.Now().Add(electionWait)
	for {
		var err error = model.ErrNoLeader
		if host, known := n.Leader(); n.Leading() {
			err = n.startHistory(ctx, snapshot)
		} else if known {
			_, err = n.askSuccession(ctx, host, successionRequest{Renew: true}, snapshot)
		}
		if !errors.Is(err, model.ErrNoLeader) || time.Now().After(giveUp) || !pace.Sleep(ctx, bootstrapRetry) {
			return err
		}
	}
}

// CheckWaiting returns an error unless every server that answers, this one included, is without
// a cluster, or theirs has only been started to replace another.
func (n *Node) CheckWaiting(ctx context.Context) error {
	<-n.started
	if n.takeOverUnfinished() || n.ClusterID() == "" && n.permitted() != nil {
		return nil
	}
	if id := n.ClusterID(); id != "" {
		return model.ErrConflict.Errorf("cluster %s has started already", id)
	}
	for _, r := range n.poll(ctx, n.members.alive()) {
		if r.err == nil && r.Lineage.ClusterID != "" {
			return model.ErrConflict.Errorf("server %s is alive and has the data of cluster %s: "+
				"if its quorum is lost for good, run `muster operator raft recover`", n.label(r.server), r.Lineage.ClusterID)
		}
	}
	return nil
}

// startCluster permits the waiting servers to start a cluster although the given ones,
// or else any, are remembered. It returns those clusters once there is a leader.
func (n *Node) startCluster(ctx context.Context, given []string) (clusters []string, _ error) {
	if err := n.CheckWaiting(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	clusters = given
	for {
		n.storePermit(clusters)
		remembered := n.exchangePermits(ctx, clusters)
		if len(given) == 0 && n.ClusterID() == "" {
			clusters = union(clusters, remembered)
		}
		if slices.Contains(clusters, n.ClusterID()) {
			return nil, model.ErrFailed.Errorf("nothing was changed: cluster %s has returned, and these servers have joined it", n.ClusterID())
		}
		if _, hasLeader := n.Leader(); hasLeader {
			return union(clusters, n.record.Load().Replaces), nil
		}
		if !pace.Sleep(ctx, bootstrapRetry) {
			break
		}
	}
	if n.ClusterID() != "" {
		return nil, model.ErrFailed.Errorf("cluster %s has started and has no leader yet: see `muster doctor`, and run the command again", n.ClusterID())
	}
	return nil, model.ErrFailed.Errorf("no cluster was started, because %s", *n.waiting.Load())
}

// exchangePermits sends every live server a permit for the given clusters, and returns the
// clusters that agents remember, as heard by any server.
func (n *Node) exchangePermits(ctx context.Context, permitted []string) []string {
	clusters := clustersOf(n.Remembered())
	for _, r := range n.askSuccessionAll(ctx, n.members.alive(), successionRequest{Permit: permitted}) {
		clusters = union(clusters, r.Remembered)
	}
	return clusters
}

func (n *Node) storePermit(clusters []string) {
	if len(clusters) > 0 {
		n.succession.permit.Store(&permit{clusters, time.Now().Add(permitTTL)})
	}
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

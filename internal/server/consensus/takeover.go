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

const (
	// startTimeout outlasts the longest that servers wait for callers, or for gossip to
	// miss the old servers, and an election.
	startTimeout = 30 * time.Second
	electionWait = 10 * time.Second
	// permitLife is short, so that a command which failed starts no cluster later.
	permitLife = 2 * foundingTimeout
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

// unfinished reports whether a take-over or restore has started this cluster and got no further.
// A server that is merely behind has been told of the predecessors.
func (n *Node) unfinished() bool { return n.Replacing() != nil && len(n.Predecessors()) == 0 }

// TakeOver makes this cluster the successor of others: those given, or else those that
// agents remember. Servers that are waiting start a new, empty cluster for it.
func (n *Node) TakeOver(ctx context.Context, clusters []string) (result model.Succession, err error) {
	<-n.started
	// A client that passed the command on is hung up on when the cluster starts, and asks again once it has followed.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), startTimeout+2*electionWait)
	defer cancel()
	defer context.AfterFunc(n.ctx, cancel)()
	switch {
	case n.ClusterID() == "" || n.unfinished():
		clusters, err = n.startCluster(ctx, clusters)
	case slices.Contains(clusters, n.ClusterID()):
		err = model.ErrInvalid.Errorf("%s is this cluster's own ID: run the command on a server of the new cluster", n.ClusterID())
	case len(clusters) == 0:
		clusters = union(n.record.Load().Replaces, n.rememberedAnywhere(ctx, nil))
		if len(clusters) == 0 && len(n.Predecessors()) == 0 {
			err = model.ErrFailed.Errorf("no agent that has called lately looks for another cluster: give its ID, " +
				"which is the muster_cluster tag in `muster members -detailed` on one of its agents")
		}
	}
	// The agents that follow must see indexes and fencing tokens above the old cluster's.
	if known := n.Predecessors(); err == nil && len(union(known, clusters)) > len(known) {
		err = n.renewOnLeader(ctx, nil)
	}
	if err == nil {
		err = n.succeed(ctx, clusters)
	}
	return model.Succession{ClusterID: n.ClusterID(), Predecessors: n.Predecessors()}, err
}

// StartFrom starts a cluster on servers that are waiting, and restores a state into it.
// Only then does it succeed the remembered clusters, so that no agent sees it empty.
func (n *Node) StartFrom(ctx context.Context, snapshot *state.Snapshot) error {
	<-n.started
	clusters, err := n.startCluster(ctx, nil)
	if err != nil {
		return err
	}
	if err := n.renewOnLeader(ctx, snapshot); err != nil {
		return model.ErrFailed.Errorf("cluster %s has started, and serves nothing until a restore succeeds: %w", n.ClusterID(), err)
	}
	return n.succeed(ctx, clusters)
}

// renew starts a new history, from a state if one is given. Call it on the leader.
func (n *Node) renew(ctx context.Context, snapshot *state.Snapshot) error {
	if snapshot != nil {
		return n.Restore(ctx, snapshot)
	}
	_, err := state.StartHistory.Submit(ctx, n, state.HistoryStart{ID: uuid.NewString()})
	return err
}

// renewOnLeader is renew from any server. It waits out an election.
func (n *Node) renewOnLeader(ctx context.Context, snapshot *state.Snapshot) error {
	giveUp := time.Now().Add(electionWait)
	for {
		var err error = model.ErrNoLeader
		if host, known := n.Leader(); n.Leading() {
			err = n.renew(ctx, snapshot)
		} else if known {
			_, err = n.notify(ctx, host, notice{Renew: true}, snapshot)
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
	if n.unfinished() || n.ClusterID() == "" && n.permitted() != nil {
		return nil
	}
	if id := n.ClusterID(); id != "" {
		return model.ErrConflict.Errorf("cluster %s has started already", id)
	}
	for _, r := range n.poll(ctx, n.peers.alive()) {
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
	for clusters = given; ; {
		n.takePermit(clusters)
		if remembered := n.rememberedAnywhere(ctx, clusters); len(given) == 0 && n.ClusterID() == "" {
			clusters = union(clusters, remembered)
		}
		if slices.Contains(clusters, n.ClusterID()) {
			return nil, model.ErrFailed.Errorf("nothing was changed: cluster %s has returned, and these servers have joined it", n.ClusterID())
		}
		if _, led := n.Leader(); led {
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

// rememberedAnywhere returns the clusters that any live server has heard of, and hands each a permit.
func (n *Node) rememberedAnywhere(ctx context.Context, permitted []string) []string {
	clusters := clustersOf(n.Remembered())
	for _, r := range n.notifyAll(ctx, n.peers.alive(), notice{Permit: permitted}) {
		clusters = union(clusters, r.Remembered)
	}
	return clusters
}

func (n *Node) takePermit(clusters []string) {
	if len(clusters) > 0 {
		n.succession.permit.Store(&permit{clusters, time.Now().Add(permitLife)})
	}
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

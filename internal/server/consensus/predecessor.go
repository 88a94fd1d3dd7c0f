package consensus

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"muster/internal/lib/pace"
	"muster/internal/model"
)

const (
	// maxPredecessors keeps a gossip hello within its size.
	maxPredecessors = 64
	// spreadInterval is how often a server that has not heard of a predecessor is told again.
	spreadInterval = 10 * time.Second
	// inheritTimeout is how long Inherit waits to hear from agents. It is longer than the
	// WAN pool takes to notice that a datacenter's servers are gone.
	inheritTimeout = 3 * time.Minute
)

// Predecessors lists the clusters whose place this one has taken. Do not change the slice.
func (n *Node) Predecessors() []string { return n.record.Load().Predecessors }

// addPredecessors saves the IDs that are new, and reports whether there were any. The list
// is kept in the record because a restore replaces the state. It only grows, so servers
// converge on the same list in whatever order they hear of its IDs.
func (n *Node) addPredecessors(ids []string) (added bool, _ error) {
	if len(ids) == 0 {
		return false, nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.ctx.Err(); err != nil {
		return false, err
	}
	rec := *n.record.Load()
	all := slices.Concat(rec.Predecessors, ids)
	all = slices.DeleteFunc(all, func(id string) bool { return id == "" || id == rec.Lineage.ClusterID })
	slices.Sort(all)
	all = slices.Compact(all)
	if len(all) == len(rec.Predecessors) {
		return false, nil
	}
	if len(all) > maxPredecessors {
		return false, model.ErrTooLarge.Errorf("a cluster can take over from at most %d others", maxPredecessors)
	}
	rec.Predecessors = all
	if err := n.storage.saveRecord(rec); err != nil {
		return false, err
	}
	n.record.Store(&rec)
	n.log.Warn("this cluster has taken over, and the agents of its predecessors may follow it", "predecessors", all)
	return true, nil
}

// publishPredecessors adds predecessors here, and on the other servers that can be reached
// now.
func (n *Node) publishPredecessors(ctx context.Context, ids []string) error {
	added, err := n.addPredecessors(ids)
	if added {
		n.askSuccessionAll(ctx, n.members.alive(), successionRequest{Predecessors: n.Predecessors()})
	}
	return err
}

// spreadPredecessors keeps sending the list to each live server until that server has
// acknowledged it. It runs until the node is closed.
func (n *Node) spreadPredecessors() {
	told := map[raft.ServerID]int{} // how many predecessors each has been told of
	for pace.Sleep(n.ctx, spreadInterval) {
		// The server that was given the command may have died before its last step.
		if n.Replacing() == nil && len(n.Predecessors()) == 0 {
			_, _ = n.addPredecessors(n.record.Load().Replaces) // the next round tries again
		}
		ids := n.Predecessors()
		servers := slices.DeleteFunc(n.members.alive(), func(s raft.Server) bool { return told[s.ID] == len(ids) })
		for i, r := range n.askSuccessionAll(n.ctx, servers, successionRequest{Predecessors: ids}) {
			if r.Err == nil {
				told[servers[i].ID] = len(ids)
			}
		}
	}
}

// Inherit adds predecessors after a restore. from is the cluster that the archive came
// from, or "" if it does not say, and nodeIDs are the nodes in it. Any cluster that those
// nodes remember is added too, since the archive may be older than their cluster. They may
// make contact only later, so that part goes on in the background for a while.
func (n *Node) Inherit(ctx context.Context, from string, nodeIDs map[string]bool) error {
	if from == n.ClusterID() {
		return nil
	}
	if !model.IsUUID(from) {
		from = ""
	}
	remembered := func() []string {
		return clustersOf(slices.DeleteFunc(n.Remembered(), func(m model.Memory) bool { return !m.Remote && !nodeIDs[m.NodeID] }))
	}
	go func() { // not waited for: addPredecessors does nothing once the node is closed
		ctx, cancel := context.WithTimeout(n.ctx, inheritTimeout)
		defer cancel()
		for pace.Sleep(ctx, bootstrapRetry) {
			if err := n.publishPredecessors(ctx, remembered()); err != nil && ctx.Err() == nil {
				n.log.Error("cannot take over from the cluster that the restored nodes remember", "error", err)
				return
			}
		}
	}()
	return n.publishPredecessors(ctx, append(remembered(), from))
}

package consensus

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"muster/internal/model"
)

// Fleet is what a server knows of the agents that may have been there before it.
type Fleet interface {
	// Remembered lists the agents that still belong to another cluster of this datacenter,
	// one that this server's cluster has not taken over from.
	Remembered() []model.Memory
	// CallTime is how long a server with no cluster waits to hear from such agents.
	CallTime() time.Duration
	// Entered is called when this server has got a cluster, before it serves it.
	Entered()
}

// succession is what a server needs to take over from an earlier cluster. See takeover.go.
type succession struct {
	fleet  Fleet // nil if there are no other agents
	permit atomic.Pointer[permit]
}

// A permit lets servers bootstrap although agents remember the listed clusters. It comes
// from an operator's command, and expires unless that command renews it.
type permit struct {
	clusters []string
	until    time.Time
}

// SetFleet tells this server about the other agents. Call it before Start.
func (n *Node) SetFleet(fleet Fleet) { n.succession.fleet = fleet }

// Remembered lists the agents that look for another cluster in this datacenter.
func (n *Node) Remembered() []model.Memory {
	if n.succession.fleet == nil {
		return nil
	}
	return n.succession.fleet.Remembered()
}

// checkMayBootstrap fails if agents remember a cluster that is not permitted, or have not
// yet had time to say so. That cluster's servers may only be slow to return with the data.
func (n *Node) checkMayBootstrap(permitted []string, waited time.Duration) error {
	if n.succession.fleet == nil {
		return nil
	}
	if err := n.checkRemembered(permitted); err != nil {
		return err
	}
	if callTime := n.succession.fleet.CallTime(); waited < callTime {
		return fmt.Errorf("it gives the agents of an earlier cluster %s to call", callTime)
	}
	return nil
}

// permitted returns the clusters in the current permit, or nil if it has expired.
func (n *Node) permitted() []string {
	if p := n.succession.permit.Load(); p != nil && time.Now().Before(p.until) {
		return p.clusters
	}
	return nil
}

// checkRemembered fails if an agent remembers a cluster that is not among the permitted.
func (n *Node) checkRemembered(permitted []string) error {
	memories := slices.DeleteFunc(n.Remembered(), func(m model.Memory) bool { return slices.Contains(permitted, m.ClusterID) })
	if len(memories) == 0 {
		return nil
	}
	return fmt.Errorf("node %s remembers cluster %s: start that cluster's servers with their data or, if it is lost, "+
		"run `muster snapshot restore FILE`, or `muster operator raft take-over` to start afresh", memories[0].Name, memories[0].ClusterID)
}

// clustersOf returns the distinct clusters that are remembered, in order.
func clustersOf(memories []model.Memory) (ids []string) {
	for _, m := range memories {
		ids = append(ids, m.ClusterID)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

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
	// Remembered lists the agents that know this datacenter as a cluster whose
	// place this server's has not taken.
	Remembered() []model.Memory
	// CallTime is how long such agents get to call a server that has no cluster.
	CallTime() time.Duration
	// Entered is called when this server has got a cluster, before it serves it.
	Entered()
}

// succession is a server's part in taking the place of an earlier cluster.
type succession struct {
	fleet  Fleet // nil if there are no other agents
	permit atomic.Pointer[permit]
}

// A permit is an operator's leave to start a cluster although others are remembered.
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

// fleetObjection says why this server, which has waited so long, takes no part in
// starting a cluster. The servers with the data may only be slow to return.
func (n *Node) fleetObjection(permitted []string, waited time.Duration) error {
	if n.succession.fleet == nil {
		return nil
	}
	if err := n.unpermitted(permitted); err != nil {
		return err
	}
	if callTime := n.succession.fleet.CallTime(); waited < callTime {
		return fmt.Errorf("it gives the agents of an earlier cluster %s to call", callTime)
	}
	return nil
}

// permitted returns the clusters that an operator is giving up right now.
func (n *Node) permitted() []string {
	if p := n.succession.permit.Load(); p != nil && time.Now().Before(p.until) {
		return p.clusters
	}
	return nil
}

// unpermitted returns an error if a cluster is remembered that is not among the permitted.
func (n *Node) unpermitted(permitted []string) error {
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

package leader

import (
	"context"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/model"
	"muster/internal/server/lifecycle"
	"muster/internal/state"
)

const departureInterval = 5 * time.Second

// removeMissedDepartures removes the nodes that left while this server was down. They
// would otherwise count as failed, and stay for reconnect_timeout. Each failed boot
// that gossip does not list is asked about once. Its node goes only if another member
// saw it leave and it does not answer a probe.
func (n *Nodes) removeMissedDepartures(ctx context.Context) {
	asked := map[model.Boot]bool{}
	for pace.Sleep(ctx, departureInterval) {
		missing := n.missingOwners()
		var unasked []string
		for nodeID, owner := range missing {
			if !asked[owner.Boot] {
				unasked = append(unasked, nodeID)
			}
		}
		left, answered := n.Gossip.AskWhoLeft(ctx, unasked)
		if !answered {
			continue
		}
		clear(asked)
		for _, owner := range missing {
			asked[owner.Boot] = true
		}
		for _, nodeID := range left {
			owner := missing[nodeID]
			if n.probe(ctx, lifecycle.ProbeOf(owner)).NodeID == nodeID {
				continue
			}
			removal := state.Removal{Boot: owner.Boot, Kind: model.NodeLeft, Reason: "other members saw it leave"}
			if err := removal.Submit(ctx, n.Proposer); err != nil {
				delete(asked, owner.Boot) // the next round tries again, if it is still there
			}
		}
	}
}

// missingOwners returns, by node ID, the failed nodes of which gossip knows nothing.
func (n *Nodes) missingOwners() map[string]*model.Owner {
	missing := map[string]*model.Owner{}
	for nodeID, owner := range n.Store.Snapshot().Owners() {
		if owner.Failed() && !owner.Attached {
			missing[nodeID] = owner
		}
	}
	for _, m := range n.Gossip.All() {
		delete(missing, m.NodeID)
	}
	return missing
}

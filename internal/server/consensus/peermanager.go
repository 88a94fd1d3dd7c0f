package consensus

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	autopilot "github.com/hashicorp/raft-autopilot"

	"muster/internal/lib/logging"
	"muster/internal/lib/pace"
	"muster/internal/model"
)

const (
	reconcileInterval = 500 * time.Millisecond
	// unreachableAfter is how long a server must be silent before it is reported, so that a
	// restart is not taken for a wrong address.
	unreachableAfter = 2 * time.Second
	// readmitDelay is how long a running server stays out after an operator removed it.
	readmitDelay = time.Minute
)

// A peerManager keeps the Raft configuration in line with gossip for one leadership. It
// admits servers as non-voters and removes those that left. Autopilot decides who votes.
type peerManager struct {
	node     *Node
	engine   *engine
	pilot    *autopilot.Autopilot
	ctx      context.Context
	statuses statusCache

	readmitAt sync.Map // from model.Boot to when it may return
	warned    sync.Map // from a subject to its last warning
}

func newPeerManager(ctx context.Context, n *Node, e *engine) *peerManager {
	pm := &peerManager{node: n, engine: e, ctx: ctx, statuses: statusCache{seen: map[raft.ServerID]polledStatus{}}}
	pm.pilot = autopilot.New(autopilotRaft{e.Raft, pm}, autopilotDelegate{pm},
		autopilot.WithPromoter(promoter{pm}), autopilot.WithLogger(logging.HCLog(n.log)),
		autopilot.WithUpdateInterval(reconcileInterval), autopilot.WithReconcileInterval(reconcileInterval/2))
	return pm
}

func (pm *peerManager) run() {
	pm.pilot.Start(pm.ctx)
	defer func() { <-pm.pilot.Stop() }()
	for pm.ctx.Err() == nil {
		changed := pm.node.gossip.Changed()
		pm.reconcile()
		select {
		case <-time.After(pace.UntilTick(reconcileInterval)):
		case <-changed:
			// The short pause limits how often a burst of gossip makes the leader poll the
			// servers.
			pace.Sleep(pm.ctx, reconcileInterval/10)
		case <-pm.ctx.Done():
		}
	}
}

func (pm *peerManager) reconcile() {
	n, members := pm.node, pm.node.members.servers()
	// These are new, or have moved.
	pending := slices.DeleteFunc(n.members.alive(), func(claimed raft.Server) bool {
		recorded, _ := pm.engine.server(claimed.ID)
		return recorded.Address == claimed.Address
	})
	pm.refreshStatuses(pm.ctx, pending)
	for _, server := range pending {
		if seen := pm.statuses.get(server.ID); seen.answers() && !seen.status.Leaving && !pm.recentlyRemoved(members[server.ID].Boot) {
			err := pm.admit(server, seen.status)
			pm.warn(server.ID, "cannot admit a server", err)
		}
	}
	for _, server := range pm.engine.servers() {
		if members[server.ID].Status == model.MemberLeft && pm.statuses.get(server.ID).err != nil {
			err := n.remove(pm.ctx, server.ID, "gossip says that it left")
			pm.warn(server.ID, "cannot remove a server", err)
		}
	}
	if n.levelIsDue(pm.engine) {
		err := n.exclusively(pm.ctx, n.raiseLevel)
		pm.warn("level", "cannot raise the format level", err)
	}
	// A failed leadership transfer may have kept the last change from being settled.
	err := n.settleAbandoned(pm.engine)
	pm.warn("settle", "cannot close a change of voters or a restore", err)
	pm.reportUnreached(members)

	pm.statuses.retain(func(id raft.ServerID) bool {
		_, isPeer := pm.engine.server(id)
		return isPeer || members[id].Status == model.MemberAlive
	})
	n.idleConns.retain(func(host string) bool {
		return slices.ContainsFunc(n.members.alive(), func(server raft.Server) bool { return hostOf(server.Address) == host })
	})
}

// admit adds a server as a non-voter, or records its new address.
func (pm *peerManager) admit(server raft.Server, status model.ServerStatus) error {
	if err := pm.node.checkAdmissible(server, status); err != nil {
		return err
	}
	if status.ClusterID == "" {
		ctx, cancel := context.WithTimeout(pm.ctx, bootstrapTimeout)
		defer cancel()
		offer := pm.node.record.Load().membership
		if _, err := pm.node.ask(ctx, server, request{Verb: verbEnlist, Offer: &offer}); err != nil {
			return err
		}
	}
	// AddNonvoter only updates the address of a server that already votes. The voters
	// never change here, so no announcement is needed.
	return pm.node.exclusively(pm.ctx, func(e *engine) error {
		if err := pm.node.checkAdmissible(server, status); err != nil { // the level may have risen meanwhile
			return err
		}
		return e.await(e.AddNonvoter(server.ID, server.Address, 0, 0))
	})
}

func (pm *peerManager) recentlyRemoved(boot model.Boot) bool {
	until, found := pm.readmitAt.Load(boot)
	return found && time.Now().Before(until.(time.Time))
}

func (pm *peerManager) reportUnreached(members map[raft.ServerID]model.Member) {
	reasons := pm.unreached()
	for m := range maps.Values(members) {
		var err error
		if reason, found := reasons[m.Name]; found {
			err = fmt.Errorf("%s: %s", m.Name, reason)
		}
		pm.warn("unreached "+m.Name, "a server is alive in gossip but does not answer at its advertised address; check its advertise_addr and ports.server", err)
	}
}

// warn logs a problem with a subject once. It logs again only if the message changes, or
// after a call with a nil err has cleared it.
func (pm *peerManager) warn(subject any, message string, err error) {
	if err == nil || pm.ctx.Err() != nil || errors.Is(err, model.ErrNoLeader) {
		pm.warned.Delete(subject)
		return
	}
	last, _ := pm.warned.Swap(subject, message)
	if last != message {
		pm.node.log.Warn(message, "error", err)
	}
}

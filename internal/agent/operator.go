package agent

import (
	"context"
	"time"

	"muster/internal/config"
	"muster/internal/model"
	"muster/internal/server/leader"
)

// raftLeaveTimeout bounds a leave that finds no leader.
const raftLeaveTimeout = 3 * time.Second

// addOperator adds the operator actions and the duty that registers servers in the catalog. It
// also lets a reload change this server's role.
func (a *Agent) addOperator() {
	a.server.ServeOperator(a.consensus)
	a.whileLeading(leader.ServerService{
		Store: a.store, Proposer: a.consensus, Gossip: a.lanPool, Peers: a.consensus.Peers, Logger: a.named("leader"),
	}.Run)
	a.onReloadFirst(a.advertiseRole)
}

// advertiseRole gossips whether this server is configured as a read replica, and its zone. It is
// the leader that then promotes or demotes it.
func (a *Agent) advertiseRole(cfg *config.Config) error {
	role := func(self *model.Member) {
		self.Server.ReadReplica = cfg.Raft.ReadReplica
		self.Server.Zone = cfg.Node.Meta[a.cfg.Autopilot.RedundancyZoneTag]
	}
	if err := a.lan.Update(role); err != nil || a.wan == nil {
		return err
	}
	return a.wan.Update(role)
}

func (a *Agent) forceLeave(ctx context.Context, nodeID string) error {
	_, err := a.lanPool.ForceLeave(ctx, nodeID, false)
	return err
}

// leaveRaft removes this server from the Raft configuration. Call it before leaving gossip, while
// this server can still vote for the change.
func (a *Agent) leaveRaft() {
	if a.consensus == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), raftLeaveTimeout*time.Duration(max(1, a.cfg.Raft.Multiplier/2)))
	defer cancel()
	if err := a.consensus.Leave(ctx); err != nil {
		a.logger.Warn("this server stays in the Raft configuration", "error", err)
	}
}

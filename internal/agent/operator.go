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

// addOperator serves the servers' own affairs, and lets a reload change this one's role.
func (a *Agent) addOperator() {
	a.server.ServeOperator(a.consensus)
	a.whileLeading(leader.ServerService{
		Store: a.store, Proposer: a.consensus, Gossip: a.lan, Peers: a.consensus.Peers, Logger: a.named("leader"),
	}.Run)
	a.onReloadFirst(a.advertiseRole)
}

// advertiseRole only says what is configured. The leader promotes or demotes.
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
	_, err := a.lan.ForceLeave(ctx, nodeID, false)
	return err
}

// leaveRaft comes before leaving gossip, so that the quorum shrinks while this server still counts.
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

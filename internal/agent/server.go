package agent

import (
	"context"
	"fmt"
	"net"
	"sync"

	"muster/internal/config"
	"muster/internal/model"
	"muster/internal/rpc"
	"muster/internal/security/limit"
	"muster/internal/server"
	"muster/internal/server/consensus"
	"muster/internal/server/leader"
	"muster/internal/state"
)

// openLog comes before gossip, which advertises what is on the disk.
func (a *Agent) openLog() (err error) {
	if !a.cfg.Server {
		return nil
	}
	a.store = state.NewStore()
	a.consensus, err = consensus.Open(consensus.Options{
		Dir:        a.dataPath("raft"),
		NodeID:     a.identity.NodeID,
		Store:      a.store,
		Dialer:     a.dialer,
		Expect:     a.cfg.Raft.BootstrapExpect,
		Tuning:     raftTuning(a.cfg),
		Autopilot:  model.AutopilotConfig(a.cfg.Autopilot),
		ForceLeave: a.forceLeave,
		Logger:     a.named("raft"),
	})
	if err != nil {
		return err
	}
	a.closeLog = sync.OnceFunc(func() {
		if err := a.consensus.Close(); err != nil {
			a.logger.Warn("could not close the Raft log", "error", err)
		}
	})
	a.onStop(a.closeLog)
	a.onReload(func(cfg *config.Config) { a.consensus.Retune(raftTuning(cfg)) })
	return nil
}

func raftTuning(cfg *config.Config) consensus.Tuning {
	raft := cfg.Raft
	return consensus.Tuning{
		Multiplier: raft.Multiplier, TrailingLogs: raft.TrailingLogs,
		SnapshotThreshold: raft.SnapshotThreshold, SnapshotInterval: raft.SnapshotInterval,
	}
}

// advertiseServer adds what a server says of itself in gossip.
func (a *Agent) advertiseServer(self *model.Member) {
	self.Server = &model.ServerInfo{
		RPCPort:     a.cfg.RPC.Advertise.Port(),
		WANPort:     a.cfg.WAN.Advertise.Port(),
		ReadReplica: a.cfg.Raft.ReadReplica,
		Zone:        a.cfg.Node.Meta[a.cfg.Autopilot.RedundancyZoneTag],
	}
	if expect := a.cfg.Raft.BootstrapExpect; expect == 1 {
		self.Server.Bootstrap = true
	} else {
		self.Server.Expect = expect
	}
	a.advertiseSecurity(self)
	a.consensus.Advertise(self)
}

func (a *Agent) startServer() error {
	if !a.cfg.Server {
		return nil
	}
	a.server = server.New(server.Options{
		Store: a.store, Log: a.consensus, Router: a.router, Rights: a.serverRights, Logger: a.named("server"),
		Admit: a.limits.requests.Admit, Audit: a.audit, WhyNoLeader: a.whyNoLeader, LeadersRights: a.rights,
		Exposes: a.exposes,
	})
	a.router.SetLocal(a.server)
	a.mux = rpc.NewMux(rpc.MuxOptions{
		Datacenter:       a.cfg.Datacenter,
		ClusterID:        a.clusterID,
		HandshakeTimeout: a.cfg.Limits.RPCHandshakeTimeout,
		TLS:              a.tls.Incoming,
		Admit:            a.admitPeer,
		Excess:           limit.Excess,
		IsServer:         a.router.IsServer,
		Logger:           a.named("rpc"),
	})
	a.mux.Handle(rpc.Protocol, rpc.NewServer(a.server, a.countNodes).ServeConn)
	a.mux.Handle(consensus.Protocol, a.consensus.ServeConn)
	a.addFeatures()

	listener, err := net.Listen("tcp", a.cfg.RPC.Bind.String())
	if err != nil {
		return fmt.Errorf("cannot serve RPC: %w", err)
	}
	a.mux.Serve(a.limits.rpcConns.Watch(listener))
	a.onStop(a.mux.Close)
	a.background(a.server.Run)
	// The log closes while the port is still open, so that a leader can hand over. After a
	// failed start that also releases the peers' connections, which the port waits for.
	a.onStop(a.closeLog)
	if err := a.consensus.Start(a.lanPool, a.lanJoiner.Asked()); err != nil {
		return err
	}
	a.background(a.lead)
	a.background(a.hub.Run)
	a.background(func(ctx context.Context) {
		select {
		case err := <-a.consensus.Failed():
			a.end(err)
		case <-ctx.Done():
		}
	})
	return nil
}

// addFeatures gives the server its actions, and the leader its duties.
func (a *Agent) addFeatures() {
	logger := a.named("leader")
	nodes := leader.NewNodes(leader.NodesOptions{
		Store: a.store, Proposer: a.consensus, Gossip: a.lanPool, Attached: a.hub, ReapAfter: a.cfg.LAN.ReconnectTimeout, Logger: logger,
	})
	a.server.ServeNodes(nodes, a.consensus)
	a.whileLeading(nodes.Run)
	a.whileLeading(leader.ReportHistory(a.store, logger))

	expiry := &leader.SessionExpiry{Store: a.store, Proposer: a.consensus, Logger: logger}
	a.server.ServeSessions(expiry, a.cfg.SessionTTLMin)
	a.whileLeading(expiry.Run)

	a.followPrimary(logger)
	a.bootstrapEntries(logger)
	a.serveACLs(logger)
	a.server.ServeDoctor(a.newDoctor())
	a.addOperator()
	a.serveSnapshots()
	a.server.ServeTxns()
	a.server.ServeRevisions()
	deadlines := leader.Expiry{Store: a.store, Proposer: a.consensus, Logger: logger}
	a.whileLeading(deadlines.Keys)
	a.whileLeading(deadlines.Drains)
	a.serveFleet()
	a.server.ServeQueries()
	a.serveIntentions(logger)
	a.whileLeading(leader.Collect(a.store, a.consensus, logger))

	a.server.ServeEvents(a.lanPool)
	a.server.ServeKeyring(a.lanPool, a.wan, a.hub)
	a.serveAttached()
	a.server.ServeCoordinates(a.wan)

	a.serveAuthority()
	a.servePeering()
}

// whileLeading adds a duty. Call it from addFeatures.
func (a *Agent) whileLeading(duty leader.Duty) { a.duties = append(a.duties, duty) }

func (a *Agent) lead(ctx context.Context) {
	a.consensus.Lead(ctx, func(ctx context.Context) { leader.Run(ctx, a.duties...) })
}

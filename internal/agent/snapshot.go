package agent

import (
	"net"

	"muster/internal/migrate/consul"
	"muster/internal/rpc"
	"muster/internal/server/consensus"
	"muster/internal/server/leader"
	"muster/internal/server/snapshot"
)

func (a *Agent) serveSnapshots() {
	a.mux.Handle(rpc.StreamProtocol, func(conn net.Conn) { rpc.ServeStream(conn, a.server) })
	a.mux.Handle(consensus.SuccessionProtocol, a.consensus.ServeSuccession)
	a.server.ServeSnapshots(a.consensus, consul.ReadArchive)
	a.server.ServeImports()
	a.whileLeading(leader.MirrorWatch{
		Store: a.store, Proposer: a.consensus, Logger: a.named("mirror"), FailInConsul: consul.FailMirrored,
	}.Run)
	if plan := a.cfg.Snapshots; plan.Interval > 0 {
		a.background(snapshot.Schedule{
			Dir: plan.Path, Interval: plan.Interval, Retain: plan.Retain,
			Datacenter: a.cfg.Datacenter, Take: a.takeSnapshot, Logger: a.named("snapshot"),
		}.Run)
	}
}

func (a *Agent) takeSnapshot() *snapshot.Archive {
	state := a.store.Snapshot()
	if _, led := a.consensus.Leader(); !led || state.LastIndex() == 1 {
		return nil
	}
	_, term := a.consensus.Position()
	archive := snapshot.New(state, a.cfg.Datacenter, term)
	archive.ClusterID = a.clusterID()
	return archive
}

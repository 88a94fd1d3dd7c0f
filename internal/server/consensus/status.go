package consensus

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/raft"

	"muster/internal/model"
	"muster/internal/state"
)

// Peers returns the latest Raft configuration that this server has.
func (n *Node) Peers() []model.Peer {
	e := n.engine.Load()
	if e == nil {
		return nil
	}
	_, leader := e.LeaderWithID()
	if _, known := n.Leader(); !known || e.foundLeader.Load() != nil {
		leader = "" // the leader that Raft names is out of date
	}
	var peers []model.Peer
	for _, s := range e.servers() {
		peer := n.peerOf(s)
		peer.Leader = s.ID == leader
		peers = append(peers, peer)
	}
	return peers
}

func (n *Node) peerOf(s raft.Server) model.Peer {
	peer := model.Peer{Name: n.nameOf(s.ID), Address: n.members.locate(s.Address), Voter: s.Suffrage == raft.Voter}
	peer.NodeID, peer.DiskID = splitID(s.ID)
	return peer
}

// Position returns the end of this server's log.
func (n *Node) Position() (index, term uint64) {
	var end model.LogPosition
	if e := n.engine.Load(); e != nil {
		end = e.position()
	}
	return end.Index, end.Term
}

// Status returns what this server knows about itself.
func (n *Node) Status() model.ServerStatus {
	self, rec := n.gossip.Self(), n.record.Load()
	status := model.ServerStatus{
		NodeID: n.opts.NodeID, DiskID: rec.DiskID, Name: self.Name, Address: self.RPCAddr().String(),
		ClusterID: rec.Lineage.ClusterID, Epoch: len(rec.Lineage.Epoch), Level: state.Level,
		State: "Waiting", LastContact: -1, Expect: n.opts.Expect, Leaving: n.leaving.Load(),
	}
	if pm := n.leadership.Load().peerManager; pm != nil {
		status.Unreached, status.Autopilot = pm.unreached(), n.verdict.Load()
	}
	if reason := n.Refusal(); reason != nil {
		status.Refusal = reason.Error()
	}
	if status.ClusterID == "" {
		status.WaitingFor = *n.waiting.Load()
	}
	if e := n.engine.Load(); e != nil {
		status.State, status.Log, status.CommitIndex = e.State().String(), e.position(), e.CommitIndex()
		status.LastContact, status.Peers = e.lastContact(), n.Peers()
		if e.State() == raft.Leader && e.standsAside(e.CurrentTerm()) {
			status.State = raft.Follower.String()
		}
		if status.LastContact >= 0 && n.Behind() {
			status.LastContact = n.LastContact()
		}
		if err := e.logs.problem(); err != nil {
			status.DiskFault = err.Error()
		}
		speed := e.logs.speed()
		status.WriteTime, status.SlowDisk = speed.latest, speed.slow
	}
	return status
}

// Survey asks every server that gossip or the log knows of for its status.
func (n *Node) Survey(ctx context.Context) []model.ServerReport {
	<-n.started
	var reports []model.ServerReport
	for _, r := range n.poll(ctx, n.knownServers()) {
		report := model.ServerReport{Peer: n.peerOf(r.server), Status: &r.Status}
		if r.err != nil {
			report.Status, report.Error = nil, r.err.Error()
		}
		reports = append(reports, report)
	}
	return reports
}

// knownServers returns the peers, and then as non-voters the other servers that have not left.
func (n *Node) knownServers() (servers []raft.Server) {
	if e := n.engine.Load(); e != nil {
		servers = slices.Clone(e.servers())
	}
	members := n.members.servers()
	for _, id := range slices.Sorted(maps.Keys(members)) {
		if members[id].Status != model.MemberLeft && !slices.ContainsFunc(servers, func(s raft.Server) bool { return s.ID == id }) {
			servers = append(servers, raft.Server{Suffrage: raft.Nonvoter, ID: id, Address: serverOf(members[id]).Address})
		}
	}
	return servers
}

// Stats returns the figures that `muster info` shows.
func (n *Node) Stats() map[string]string {
	stats := map[string]string{"state": raft.Follower.String(), "num_peers": "0", "last_contact": "never"}
	if e := n.engine.Load(); e != nil {
		stats = e.Stats()
	}
	// Scripts read this in the form that Consul prints.
	shown := []raft.Server{}
	for _, peer := range n.Peers() {
		s := raft.Server{Suffrage: raft.Nonvoter, ID: raft.ServerID(peer.NodeID), Address: raft.ServerAddress(peer.Address)}
		if peer.Voter {
			s.Suffrage = raft.Voter
		}
		shown = append(shown, s)
	}
	stats["latest_configuration"] = fmt.Sprintf("%+v", shown)
	return stats
}

package consensus

import (
	"strings"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"muster/internal/model"
)

// serverID joins a node ID and a disk ID into a Raft ID. A wiped server gets a new disk ID,
// so Raft sees a new server, and not a voter that has forgotten its votes and entries.
func serverID(nodeID, diskID string) raft.ServerID { return raft.ServerID(nodeID + "/" + diskID) }

func splitID(id raft.ServerID) (nodeID, diskID string) {
	nodeID, diskID, _ = strings.Cut(string(id), "/")
	return nodeID, diskID
}

// voter describes a server to Raft. Its address is "ID@host:port", which tells a dialer
// whom to expect and lets a replacement use the host of the server that it replaces. The
// host is used only when gossip has no address for that ID.
func voter(id raft.ServerID, host string) raft.Server {
	return raft.Server{Suffrage: raft.Voter, ID: id, Address: raft.ServerAddress(string(id) + "@" + host)}
}

func splitAddress(address raft.ServerAddress) (raft.ServerID, string) {
	id, host, _ := strings.Cut(string(address), "@")
	return raft.ServerID(id), host
}

func hostOf(address raft.ServerAddress) string {
	_, host := splitAddress(address)
	return host
}

// serverOf describes a member at the address that it advertises.
func serverOf(m model.Member) raft.Server {
	return voter(serverID(m.NodeID, m.Server.DiskID), m.RPCAddr().String())
}

// serverDirectory lists the servers among the gossip members. The list is cached until
// gossip changes.
type serverDirectory struct {
	gossip Gossip
	cached atomic.Pointer[listing]
}

type listing struct {
	changed <-chan struct{}
	servers map[raft.ServerID]model.Member
}

// servers returns the servers of any status. Do not change the map.
func (d *serverDirectory) servers() map[raft.ServerID]model.Member {
	changed := d.gossip.Changed()
	if l := d.cached.Load(); l != nil && l.changed == changed {
		return l.servers
	}
	servers := map[raft.ServerID]model.Member{}
	for _, m := range d.gossip.All() {
		if m.Server != nil {
			servers[serverOf(m).ID] = m
		}
	}
	d.cached.Store(&listing{changed, servers})
	return servers
}

// alive returns the live servers, at the addresses that they advertise.
func (d *serverDirectory) alive() []raft.Server {
	var alive []raft.Server
	for _, m := range d.servers() {
		if m.Status == model.MemberAlive {
			alive = append(alive, serverOf(m))
		}
	}
	return alive
}

// locate returns a server's host from gossip, or else the one in its Raft address.
func (d *serverDirectory) locate(address raft.ServerAddress) string {
	id, host := splitAddress(address)
	if m, known := d.servers()[id]; known {
		return m.RPCAddr().String()
	}
	return host
}

// nameOf returns a server's node name, or "" if it is not known.
func (n *Node) nameOf(id raft.ServerID) string {
	nodeID, _ := splitID(id)
	for _, m := range n.members.servers() {
		if m.NodeID == nodeID {
			return m.Name
		}
	}
	if node := n.opts.Store.Snapshot().Node(nodeID); node != nil {
		return node.Name
	}
	return ""
}

// hasIDOrName reports whether node is this server's node ID or name, in any case.
func (n *Node) hasIDOrName(id raft.ServerID, node string) bool {
	nodeID, _ := splitID(id)
	return node != "" && (strings.EqualFold(nodeID, node) || strings.EqualFold(n.nameOf(id), node))
}

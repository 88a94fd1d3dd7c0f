package consensus

import (
	"strings"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"muster/internal/model"
)

// A Raft ID is a node ID and a disk ID, so a wiped server is a stranger.
func serverID(nodeID, diskID string) raft.ServerID { return raft.ServerID(nodeID + "/" + diskID) }

func splitID(id raft.ServerID) (nodeID, diskID string) {
	nodeID, diskID, _ = strings.Cut(string(id), "/")
	return nodeID, diskID
}

// voter describes a server to Raft. Its address is "ID@host:port", which tells a
// dialer whom to expect and lets two servers claim one host. The host is only
// where to look when gossip does not know better.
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

// directory picks the servers out of gossip, once for each change.
type directory struct {
	gossip Gossip
	cached atomic.Pointer[listing]
}

type listing struct {
	changed <-chan struct{}
	servers map[raft.ServerID]model.Member
}

// servers returns the servers of any status. Do not change the map.
func (d *directory) servers() map[raft.ServerID]model.Member {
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
func (d *directory) alive() []raft.Server {
	var alive []raft.Server
	for _, m := range d.servers() {
		if m.Status == model.MemberAlive {
			alive = append(alive, serverOf(m))
		}
	}
	return alive
}

// locate returns where a server is most likely to be.
func (d *directory) locate(address raft.ServerAddress) string {
	id, host := splitAddress(address)
	if m, known := d.servers()[id]; known {
		return m.RPCAddr().String()
	}
	return host
}

// nameOf returns a server's node name, or "" if it is not known.
func (n *Node) nameOf(id raft.ServerID) string {
	nodeID, _ := splitID(id)
	for _, m := range n.peers.servers() {
		if m.NodeID == nodeID {
			return m.Name
		}
	}
	if node := n.opts.Store.Snapshot().Node(nodeID); node != nil {
		return node.Name
	}
	return ""
}

// isCalled reports whether an operator means this server by a node ID or name.
func (n *Node) isCalled(id raft.ServerID, node string) bool {
	nodeID, _ := splitID(id)
	return node != "" && (strings.EqualFold(nodeID, node) || strings.EqualFold(n.nameOf(id), node))
}

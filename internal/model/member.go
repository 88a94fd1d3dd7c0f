package model

import (
	"net/netip"
	"time"
)

// Boot is one run of an agent: its node's ID, and an ID made at start.
type Boot struct {
	NodeID string
	BootID string
}

// MemberStatus is what gossip believes about a member. The numbers are Serf's,
// which the HTTP API shows.
type MemberStatus int

// The statuses of a member.
const (
	MemberAlive MemberStatus = iota + 1
	MemberLeaving
	MemberLeft
	MemberFailed
)

func (s MemberStatus) String() string {
	return [...]string{"none", "alive", "leaving", "left", "failed"}[s]
}

// Member is an agent as gossip sees it: the current boot of one node.
type Member struct {
	Boot
	Name       string // on the WAN too, without the datacenter
	Datacenter string
	Addr       netip.AddrPort // for gossip
	Status     MemberStatus
	Version    string        // Muster's own
	ClusterID  string        // empty until the agent belongs to a bootstrapped cluster
	ReapAfter  time.Duration // advertise_reconnect_timeout; zero leaves it to each observer
	ACLs       bool
	Waiting    bool        // its claim to its name was refused, so it is not shown as a member
	Server     *ServerInfo // nil on a client
}

// ServerInfo is what a server advertises beyond what every member does.
type ServerInfo struct {
	RPCPort     uint16
	WANPort     uint16
	DiskID      string // made with the Raft log: a voter is a disk
	Level       int    // the highest state.Level it can apply
	Epoch       int    // how many recoveries its log has been through
	Bootstrap   bool
	Expect      int
	ReadReplica bool
	Zone        string // its redundancy zone
	TLS         bool   // whether it accepts TLS on the RPC port
	ACLMode     uint8  // the strictest ACL setting that it holds its datacenter to; 0 if it does not say
	NamedCert   bool   // its certificate is for server.DATACENTER.DOMAIN
	PeeringAddr string `cbor:",omitzero" json:",omitempty"` // where it takes the connections of peered clusters, if anywhere
}

// RPCAddr returns where a server takes RPC and Raft connections.
func (m Member) RPCAddr() netip.AddrPort {
	return netip.AddrPortFrom(m.Addr.Addr(), m.Server.RPCPort)
}

// WANName returns the name under which a server shows in the WAN pool.
func (m Member) WANName() string { return m.Name + "." + m.Datacenter }

// RefusalCause is why two agents would not gossip, where that has a cure of its own.
type RefusalCause string

// The causes of a refusal. Any other is empty.
const (
	RefusedForeign   RefusalCause = "foreign"   // they are of different clusters
	RefusedRebuilt   RefusalCause = "rebuilt"   // that, and the servers of one of the clusters are missing
	RefusedSucceeded RefusalCause = "succeeded" // that, and one cluster has taken over from the other
	RefusedClone     RefusalCause = "clone"     // they have the same node ID
)

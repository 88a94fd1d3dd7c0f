package model

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// Boot is one run of an agent: its node's ID, and an ID made at start.
type Boot struct {
	NodeID string
	BootID string
}

// BootIDOf returns the ID of the boot that holds a random secret. The ID is short because
// it is part of every gossip message about a member.
func BootIDOf(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:12])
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

// Member is an agent as the member list shows it: the current boot of one node.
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
	// Attached is set on a client that does not gossip. Nothing listens at its Addr.
	Attached bool `cbor:",omitzero" json:",omitempty"`
	// BehindNAT is set on such a client if it connects from another address than Addr, which
	// other machines may then have too.
	BehindNAT bool `cbor:",omitzero" json:",omitempty"`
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
	// ListsAttached says that it knows of attached clients, so a member list is incomplete without asking it.
	ListsAttached bool `cbor:",omitzero" json:",omitempty"`
}

// RPCAddr returns where a server takes RPC and Raft connections.
func (m Member) RPCAddr() netip.AddrPort {
	return netip.AddrPortFrom(m.Addr.Addr(), m.Server.RPCPort)
}

// WANName returns the name under which a server shows in the WAN pool.
func (m Member) WANName() string { return m.Name + "." + m.Datacenter }

// MergeMembers returns one list, ordered by name, of the members that gossip and the
// attached clients. A node that has changed kind is in both. A dead member gives way to a
// live one with its ID or name, and otherwise gossip's entry is the outdated one.
func MergeMembers(gossiped, attached []Member) []Member {
	if len(attached) == 0 {
		return gossiped
	}
	keys := func(m Member) [2]string { return [2]string{"id " + m.NodeID, "name " + strings.ToLower(m.Name)} }
	live, taken := map[string]bool{}, map[string]bool{}
	for _, m := range gossiped {
		for _, key := range keys(m) {
			live[key] = live[key] || m.Status == MemberAlive && !m.Waiting
		}
	}
	merged := make([]Member, 0, len(gossiped)+len(attached))
	for _, m := range attached {
		k := keys(m)
		if m.Status != MemberAlive && (live[k[0]] || live[k[1]]) {
			continue
		}
		merged = append(merged, m)
		taken[k[0]], taken[k[1]] = !m.Waiting, taken[k[1]] || !m.Waiting
	}
	for _, m := range gossiped {
		k := keys(m)
		if m.Server != nil && m.Status == MemberAlive || !taken[k[0]] && (m.Status == MemberAlive || !taken[k[1]]) {
			merged = append(merged, m)
		}
	}
	slices.SortFunc(merged, func(a, b Member) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.NodeID, b.NodeID)) })
	return merged
}

// ListsAttached reports whether any of these servers knows of attached clients.
func ListsAttached(members []Member) bool {
	return slices.ContainsFunc(members, func(m Member) bool {
		return m.Server != nil && m.Server.ListsAttached && m.Status != MemberLeft
	})
}

// RefusalCause is why two agents would not gossip, where that has a cure of its own.
type RefusalCause string

// The causes of a refusal. Any other is empty.
const (
	RefusedForeign   RefusalCause = "foreign"   // they are of different clusters
	RefusedRebuilt   RefusalCause = "rebuilt"   // that, and the servers of one of the clusters are missing
	RefusedSucceeded RefusalCause = "succeeded" // that, and one cluster has taken over from the other
	RefusedClone     RefusalCause = "clone"     // they have the same node ID
)

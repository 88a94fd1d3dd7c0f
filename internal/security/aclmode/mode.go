// Package aclmode keeps one agent's forgotten ACL setting from opening its datacenter.
//
// Each agent has a floor: the strictest mode that it has been configured with, or
// has seen half of the servers hold. A server advertises its floor and keeps it on
// disk, so the floor survives every server restarting with the setting forgotten.
// An agent whose own mode is below its floor checks tokens by the floor, and a
// server also stands aside.
//
// Release 0.1.0 kept no floor, and a backup has none. There, ACL records in the
// state show that ACLs were on.
package aclmode

import (
	"slices"

	"muster/internal/model"
)

// Mode is how strict an agent's ACL settings are. The numbers are gossiped.
type Mode uint8

// The modes, from the laxest. Zero is unknown.
const (
	Off Mode = iota + 1
	Allow
	Deny
)

var names = [...]string{Off: "off", Allow: "allow", Deny: "deny"}

func (m Mode) String() string { return names[m] }

// Settings returns the mode as an operator configures it.
func (m Mode) Settings() string {
	if m == Off {
		return "ACLs off"
	}
	return `acl { enabled = true, default_policy = "` + m.String() + `" }`
}

// Configured returns the mode of acl.enabled and acl.default_policy.
func Configured(enabled bool, defaultPolicy string) Mode {
	switch {
	case !enabled:
		return Off
	case defaultPolicy == "deny":
		return Deny
	}
	return Allow
}

// advertised returns a server's floor. Release 0.1.0 tells only whether ACLs are on.
func advertised(server model.Member) Mode {
	return min(Deny, max(Mode(server.Server.ACLMode), Configured(server.ACLs, "allow")))
}

// modeOfVoters returns the strictest mode that at least half of the voters hold, or zero if
// no server is known. One that gossip does not list counts as Off, so that a minority
// seen first cannot decide. An agent with no Raft configuration counts every server
// that has entered the cluster.
func modeOfVoters(members []model.Member, peers []model.Peer) Mode {
	var modes []Mode
	servers := map[string]Mode{} // by node ID
	for _, m := range members {
		if m.Server == nil || m.Status == model.MemberLeft {
			continue
		}
		servers[m.NodeID] = advertised(m)
		if len(peers) == 0 && m.ClusterID != "" {
			modes = append(modes, advertised(m))
		}
	}
	for _, peer := range peers {
		if peer.Voter {
			modes = append(modes, max(Off, servers[peer.NodeID]))
		}
	}
	if len(modes) == 0 {
		return 0
	}
	slices.Sort(modes)
	return modes[len(modes)/2]
}

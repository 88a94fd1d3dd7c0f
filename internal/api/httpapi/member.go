package httpapi

import (
	"context"
	"strconv"

	"github.com/hashicorp/consul/api"

	"muster/internal/acl"
	"muster/internal/gossip"
	"muster/internal/lib/version"
	"muster/internal/model"
)

var _ = register(route{"GET /v1/agent/members", byHandler, listMembers})

// Membership is the agent's LAN pool, or what stands in for it on a client without gossip.
// Its lists lack the attached clients.
type Membership interface {
	Self() model.Member
	All() []model.Member
	Members() []model.Member
	Events() ([]model.Event, <-chan struct{})
	Coordinate(model.Boot) *model.Coordinate
	Join(ctx context.Context, targets []string) []gossip.Outcome
}

// members returns the members of the pool that ?wan selects. If the servers cannot supply
// their part of the list, it returns the rest: the list is wanted most in an outage.
func (r *request) members(wan bool) []model.Member {
	if wan && r.api.WAN == nil {
		return nil
	}
	if wan {
		return r.api.WAN.Members()
	}
	members, filtered, err := r.api.Agent.Members(r.Context(), r.token())
	r.noteFiltered(filtered)
	if err != nil {
		r.api.Logger.Warn("listing only the members that this agent knows by itself", "error", err)
		r.w.Header().Set("X-Muster-Partial", "true")
	}
	return members
}

func listMembers(r *request) (any, error) {
	if segment := r.query.Get("segment"); segment != "" && segment != api.AllSegments {
		return nil, unsupported("network segments")
	}
	filter, err := filterOf[api.AgentMember](r)
	if err != nil {
		return nil, err
	}
	var members []api.AgentMember
	wan := r.flag("wan")
	for _, m := range r.members(wan) {
		if wire := wireMember(m, wan); r.rights.Allows(acl.Node, wire.Name, acl.Read) {
			members = append(members, wire)
		} else {
			r.noteFiltered(true)
		}
	}
	return filter.Keep(members)
}

// wireMember shows a member as Consul would, down to its protocol numbers.
func wireMember(m model.Member, wan bool) api.AgentMember {
	wire := api.AgentMember{
		Name: m.Name, Addr: m.Addr.Addr().String(), Port: m.Addr.Port(), Status: int(m.Status), Tags: memberTags(m),
		ProtocolMin: 1, ProtocolMax: 5, ProtocolCur: 2, DelegateMin: 2, DelegateMax: 5, DelegateCur: 4,
	}
	if wan {
		wire.Name = m.WANName()
		delete(wire.Tags, "wan_join_port")
	}
	return wire
}

func memberTags(m model.Member) map[string]string {
	tags := map[string]string{
		"id": m.NodeID, "dc": m.Datacenter, "role": "node", "segment": "", "acls": "0",
		"build": version.ConsulAPI + ":", "muster": m.Version, "vsn": "2", "vsn_min": "2", "vsn_max": "3",
	}
	set := func(when bool, key, value string) {
		if when {
			tags[key] = value
		}
	}
	set(m.ACLs, "acls", "1")
	set(m.Attached, "gossip", "0")
	set(m.ClusterID != "", "muster_cluster", m.ClusterID)
	set(m.ReapAfter > 0, "rc_tm", m.ReapAfter.String())
	if s := m.Server; s != nil {
		tags["role"], tags["port"], tags["raft_vsn"] = "consul", strconv.Itoa(int(s.RPCPort)), "3"
		set(s.WANPort != 0, "wan_join_port", strconv.Itoa(int(s.WANPort)))
		set(s.Bootstrap, "bootstrap", "1")
		set(s.Expect > 0, "expect", strconv.Itoa(s.Expect))
		set(s.ReadReplica, "nonvoter", "1")
		set(s.ReadReplica, "read_replica", "1")
		set(s.Zone != "", "zone", s.Zone)
		set(s.TLS, "use_tls", "1")
	}
	return tags
}

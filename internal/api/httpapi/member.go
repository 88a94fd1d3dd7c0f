package httpapi

import (
	"strconv"

	"github.com/hashicorp/consul/api"

	"muster/internal/acl"
	"muster/internal/gossip"
	"muster/internal/lib/version"
	"muster/internal/model"
)

var _ = register(route{"GET /v1/agent/members", byHandler, listMembers})

// pool returns the gossip pool that ?wan selects, or nil if this agent is not in it.
func (r *request) pool() (pool *gossip.Pool, wan bool) {
	if r.flag("wan") {
		return r.api.WAN, true
	}
	return r.api.LAN, false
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
	if pool, wan := r.pool(); pool != nil {
		for _, m := range pool.Members() {
			if wire := wireMember(m, wan); r.rights.Allows(acl.Node, wire.Name, acl.Read) {
				members = append(members, wire)
			} else {
				r.noteFiltered(true)
			}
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

package lifecycle

import (
	"slices"

	"muster/internal/acl"
	"muster/internal/model"
)

// claimForServer makes a claim on behalf of a server, which may have no token to make
// its own. That gives away nothing: a Raft peer already has every token in its copy of
// the state. A refusal would only leave it out of the consul service.
func (s *step) claimForServer(member Sighting) {
	if member.Server == nil || !member.ACLs || member.Status != model.MemberAlive || member.Waiting || s.IsPeer == nil {
		return
	}
	s.schedule.at(s.now.Add(claimGrace), member.NodeID) // polled, as a change of peers wakes nothing
	claiming := slices.ContainsFunc(s.claims, func(r *Request) bool { return r.Node.ID == member.NodeID })
	if claiming || s.now.Before(member.Since.Add(claimGrace)) || !s.IsPeer(member.Member) {
		return
	}
	node := model.Node{ID: member.NodeID, Name: member.Name, Address: member.Addr.Addr().String()}
	if old := s.catalog.Node(node.ID); old != nil {
		node.Meta, node.Locality = old.Meta, old.Locality
		if old.Address == node.Address {
			node.TaggedAddresses = old.TaggedAddresses
		}
	}
	if node.Validate() != nil {
		return
	}
	r := s.Claim(model.Claim{Node: node, BootID: member.BootID, Addr: member.Addr}, acl.Unrestricted, s.now)
	s.claiming[member.Boot] = true
	r.internal, r.owner.SecretHash = true, ""
	if old := s.catalog.Owner(node.ID); old != nil {
		r.owner.SecretHash = old.SecretHash
	}
	s.wakeBy(s.now)
}

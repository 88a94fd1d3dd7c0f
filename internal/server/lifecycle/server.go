package lifecycle

import (
	"slices"

	"muster/internal/acl"
	"muster/internal/model"
)

// claimForServer claims a node for a server that has no token to do so. Raft has
// admitted it and given it every token, so a refusal would protect nothing, and
// would leave the consul service without it.
func (s *step) claimForServer(member sighting) {
	if member.Server == nil || !member.ACLs || member.Status != model.MemberAlive || member.Waiting || s.IsPeer == nil {
		return
	}
	s.agenda.at(s.now.Add(claimGrace), member.NodeID) // Raft gives no signal
	claiming := slices.ContainsFunc(s.claims, func(r *Request) bool { return r.Node.ID == member.NodeID })
	if claiming || s.now.Before(member.since.Add(claimGrace)) || !s.IsPeer(member.Member) {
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
	r.unasked, r.owner.SecretHash = true, ""
	if old := s.catalog.Owner(node.ID); old != nil {
		r.owner.SecretHash = old.SecretHash
	}
	s.wakeBy(s.now)
}

package op

import (
	"muster/internal/acl"
	"muster/internal/model"
)

// MembersRequest says which part of the member list an agent lacks.
type MembersRequest struct {
	AttachedOnly bool // the caller gossips, and so knows the rest
}

// ListMembers asks a server for members that the caller cannot see by gossip. The reply
// has no boot IDs, since knowing one is taken as proof of being a member.
var ListMembers = action(Action[MembersRequest, []model.Member]{
	Name: "Member.List",
	Filter: func(rights *acl.Rights, members []model.Member) ([]model.Member, bool) {
		return visible(members, func(m model.Member) bool { return rights.Allows(acl.Node, m.Name, acl.Read) })
	},
	ReadOnly:  true,
	AnyServer: true,
})

// DropRequest names a member by its name or ID.
type DropRequest struct {
	Node         string
	Prune        bool
	AttachedOnly bool // as in MembersRequest
}

// DropMember is the member list's part of force-leave, for members that the caller cannot
// see by gossip. It replies with a gossip.Removal.
var DropMember = action(Action[DropRequest, string]{
	Name:       "Member.Drop",
	Allow:      requiresRescue[DropRequest],
	Repeatable: true,
})

package aclmode

import (
	"errors"
	"slices"

	"muster/internal/model"
)

// ErrExposed is the objection of a server that would show ACL records to anyone.
var ErrExposed = errors.New("this server has ACLs off, and its data has had them on: " +
	"restart it with acl.enabled = true, or with acl.allow_downgrade = true if they are off on purpose")

// OffUnasked reports whether ACLs are off although no operator has turned them off on purpose. A
// state with ACL records must not be served then.
func (f *Floor) OffUnasked() bool { return Mode(f.mode.Load()) == Off && !f.relaxed.Load() }

// FollowState records whether a server's state holds ACL records. Call it after Follow. If half of
// the voters already serve those records with ACLs off, that counts as done on purpose.
func (f *Floor) FollowState(hasACLs bool, members []model.Member, peers []model.Peer) {
	if hasACLs && f.OffUnasked() && halfAreRelaxed(members, peers) {
		f.relaxed.Store(true)
	}
	f.exposed.Store(hasACLs && f.OffUnasked())
}

// Advertised returns what a server says in gossip. One whose ACLs are off on purpose
// says nothing, like a server of 0.1.0, which also serves whatever it holds.
func (f *Floor) Advertised() Mode {
	if kept := f.Kept(); kept != Off || !f.relaxed.Load() {
		return kept
	}
	return 0
}

func halfAreRelaxed(members []model.Member, peers []model.Peer) bool {
	voters, relaxed := 0, 0
	for _, peer := range peers {
		if !peer.Voter {
			continue
		}
		voters++
		if slices.ContainsFunc(members, func(m model.Member) bool {
			return m.NodeID == peer.NodeID && m.Status == model.MemberAlive && m.Server != nil && m.Server.ACLMode == 0 && !m.ACLs
		}) {
			relaxed++
		}
	}
	return relaxed > 0 && 2*relaxed >= voters
}

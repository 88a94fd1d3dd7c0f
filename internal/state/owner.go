package state

import (
	"iter"

	"muster/internal/model"
)

var owners = newTable[*model.Owner]("owners") // by node ID

// OwnerTopic is the topic of one node's owner record.
func OwnerTopic(nodeID string) Topic { return Topic{"owner", nodeID} }

// Owner returns the record of the agent that a node belongs to, or nil if the
// node is external or unknown.
func (s *Snapshot) Owner(nodeID string) *model.Owner { return owners.get(s, nodeID) }

// Owners yields every owner record, by node ID.
func (s *Snapshot) Owners() iter.Seq2[string, *model.Owner] { return owners.scan(s, "") }

// Holds reports whether boot is the recorded owner of its node.
func (s *Snapshot) Holds(boot model.Boot) bool {
	owner := s.Owner(boot.NodeID)
	return owner != nil && owner.Boot == boot
}

func (s *Snapshot) owned(key string) bool { return s.Owner(key) != nil }

// checkBoot keeps an agent that waits for a name, or a boot that has been
// superseded, from writing to a node.
func (tx *Mutation) checkBoot(boot model.Boot) error {
	if !tx.Holds(boot) {
		return model.ErrConflict.Errorf("this agent does not hold node %s in the catalog", boot.NodeID)
	}
	return nil
}

func (tx *Mutation) putOwner(owner model.Owner) {
	if old := tx.Owner(owner.NodeID); old == nil || *old != owner {
		owners.put(tx, owner.NodeID, &owner)
		tx.touch(OwnerTopic(owner.NodeID))
	}
}

// forgetOwner is part of deleting a node. An agent that is still alive sees it
// and claims again.
func (tx *Mutation) forgetOwner(key string) {
	if owners.delete(tx, key) {
		tx.retire(OwnerTopic(key))
	}
}

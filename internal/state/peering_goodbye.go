package state

import (
	"slices"

	"muster/internal/model"
)

// goodbyes has the deleted peerings whose dialled side has not heard of it, by ID. Their names are free.
var goodbyes = newTable[PeeringWrite]("peerings.goodbyes")

// Goodbyes returns the deleted peerings whose peers have yet to be told. Its topic is PeeringsTopic.
func (s *Snapshot) Goodbyes() []PeeringWrite { return goodbyes.values(s, "") }

// PostponeGoodbye removes a deleted peering, and keeps what it takes to tell the peer later.
var PostponeGoodbye = commandAt(2, "peering.postpone-goodbye", func(tx *Mutation, ref StreamRef) (struct{}, error) {
	old := tx.Streamed(ref)
	if old == nil || old.State != model.PeeringDeleting {
		return struct{}{}, nil
	}
	if goodbyes.len(tx.Snapshot) >= model.MaxPeerings {
		oldest := slices.MinFunc(tx.Goodbyes(), func(a, b PeeringWrite) int { return a.Peering.DeletedAt.Compare(b.Peering.DeletedAt) })
		goodbyes.delete(tx, oldest.Peering.ID)
	}
	goodbyes.put(tx, old.ID, PeeringWrite{Peering: *old, Secrets: tx.PeeringSecrets(old.Name)})
	tx.removePeering(old.Name)
	return struct{}{}, nil
})

// ForgetGoodbye ends the attempts to tell the peer of the deleted peering with an ID.
var ForgetGoodbye = commandAt(2, "peering.forget-goodbye", func(tx *Mutation, id string) (struct{}, error) {
	if goodbyes.delete(tx, id) {
		tx.touch(PeeringsTopic())
	}
	return struct{}{}, nil
})

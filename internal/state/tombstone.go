package state

import (
	"math"
	"time"
)

// tombstones remember the index at which keys were deleted, so that the index of
// a result does not fall when part of it goes. Collect empties them.
type tombstones struct{ table[uint64] }

var allTombstones []tombstones

func newTombstones(name string) tombstones {
	t := tombstones{newTable[uint64](name)}
	allTombstones = append(allTombstones, t)
	return t
}

func (t tombstones) bury(tx *Mutation, key string) { t.put(tx, key, tx.index()) }

// deletedAt returns an index no lower than that of key's deletion, if any.
func (t tombstones) deletedAt(s *Snapshot, key string) uint64 {
	if index := t.get(s, key); index != 0 {
		return index
	}
	return s.Floor
}

// after returns the keys that were deleted after an index.
func (t tombstones) after(s *Snapshot, index uint64) (keys []string) {
	for key, deleted := range t.scan(s, "") {
		if deleted > index {
			keys = append(keys, key)
		}
	}
	return keys
}

// through returns the keys that were deleted up to and including an index.
func (t tombstones) through(s *Snapshot, index uint64) []string {
	var keys []string
	for key, deleted := range t.scan(s, "") {
		if deleted <= index {
			keys = append(keys, key)
		}
	}
	return keys
}

// Collect forgets the tombstones up to and including an index, and raises the
// floor above them. It also forgets callers that have gone silent, lock delays
// that are over, and revisions that are too old.
var Collect = command("collect", func(tx *Mutation, through uint64) (struct{}, error) {
	tx.raiseDeltaHorizons(through)
	tx.freeIdleVirtualIPs(through)
	for _, deleted := range allTombstones {
		for _, key := range deleted.through(tx.Snapshot, through) {
			tx.Floor = max(tx.Floor, deleted.get(tx.Snapshot, key))
			deleted.delete(tx, key)
		}
	}
	for _, id := range tx.silentCallers(tx.now) {
		tx.forgetOutcomes(id, math.MaxUint64)
		callers.delete(tx, id)
	}
	for _, key := range tx.lapsedLockDelays(tx.now) {
		lockDelays.delete(tx, key)
	}
	tx.forgetAgedRevisions()
	tx.forgetAbandonedDrains()
	return struct{}{}, nil
})

// Collectable reports whether Collect would find anything to forget.
func (s *Snapshot) Collectable(through uint64, now time.Time) bool {
	for _, deleted := range allTombstones {
		if len(deleted.through(s, through)) > 0 {
			return true
		}
	}
	return len(s.silentCallers(now)) > 0 || len(s.lapsedLockDelays(now)) > 0 || len(s.agedTrails(now)) > 0 ||
		len(s.changedAbsences(now)) > 0
}

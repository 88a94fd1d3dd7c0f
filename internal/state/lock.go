package state

import (
	"time"

	"muster/internal/model"
)

var (
	heldKeys = newTable[string]("locks") // session ID and key, to the key
	// lockDelays holds when each key may be locked again, by the leaders' clocks.
	lockDelays = newTable[time.Time]("locks.delays")
)

// changeLock makes the change to entry's lock that a write asks for, if any, and
// reports whether the write may go ahead.
func (tx *Mutation) changeLock(entry *model.KVEntry, set KVSet) (bool, error) {
	switch {
	case set.Release != "":
		if entry.Session != set.Release {
			return false, nil
		}
		entry.Session = ""
	case set.Acquire != "" && set.Acquire != entry.Session:
		if tx.Session(set.Acquire) == nil {
			// Patroni matches the first two words, with status 500.
			return false, model.ErrFailed.Errorf("invalid session %q", set.Acquire)
		}
		if entry.Session != "" || tx.lockDelayed(entry.Key) {
			return false, nil
		}
		entry.Session = set.Acquire
		entry.LockIndex++
	}
	return true, nil
}

func (tx *Mutation) lockDelayed(key string) bool {
	return tx.now.Before(lockDelays.get(tx.Snapshot, key))
}

// recordHolder keeps heldKeys in step with a key whose entry was old, or nil.
func (tx *Mutation) recordHolder(old *model.KVEntry, key, session string) {
	former := ""
	if old != nil {
		former = old.Session
	}
	if former == session {
		return
	}
	tx.touch(LocksTopic())
	if former != "" {
		heldKeys.delete(tx, join(former, key))
	}
	if session != "" {
		heldKeys.put(tx, join(session, key), key)
	}
}

// forfeitLocks frees the keys of a session that ends. Its holder may not know
// yet, so nobody gets them until the lock delay is over.
func (tx *Mutation) forfeitLocks(session *model.Session) {
	for _, key := range heldKeys.values(tx.Snapshot, join(session.ID, "")) {
		if session.LockDelay > 0 {
			lockDelays.put(tx, key, tx.now.Add(session.LockDelay).UTC())
		}
		if session.Behavior == model.DeleteKeys {
			tx.dropKey(key)
			continue
		}
		old := tx.Key(key)
		entry := *old
		entry.Session = ""
		tx.putKey(old, entry)
	}
}

func (s *Snapshot) lapsedLockDelays(now time.Time) []string {
	var keys []string
	for key, until := range lockDelays.scan(s, "") {
		if !now.Before(until) {
			keys = append(keys, key)
		}
	}
	return keys
}

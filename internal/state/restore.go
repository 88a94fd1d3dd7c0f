package state

import "time"

// historyGap is how far the index jumps at a new history that the clock cannot place:
// more than a cluster can have written unseen, and small enough to stay exact in a JSON
// number through thousands of restores.
const historyGap = 1 << 36

// A new history otherwise begins at the clock's own index, which rises faster than a
// cluster writes. So it is above every index of any earlier cluster, even one that was
// restored from the same archive, and fencing tokens never go down.
const clockIndexTick = 4 * time.Microsecond

var clockIndexEpoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// HistoryStart begins a new history.
type HistoryStart struct {
	ID    string // random
	After uint64 // the highest index known to have been used, if above this state's
}

// StartHistory follows a recovery. It moves every index far ahead, so that none is
// used twice, and wakes every watcher.
var StartHistory = command("history.start", func(tx *Mutation, start HistoryStart) (struct{}, error) {
	tx.startHistory(start)
	return struct{}{}, nil
})

func (tx *Mutation) startHistory(start HistoryStart) {
	known := max(tx.Last, start.After)
	index := known + historyGap
	if tx.Level() >= 2 {
		tx.resumeClock()
		tx.Clock = tx.now
		if byClock := uint64(max(0, tx.now.Sub(clockIndexEpoch)/clockIndexTick)); byClock > max(known, historyGap) {
			index = byClock
		}
	}
	tx.head.History, tx.Last, tx.Base, tx.Floor = start.ID, index, index, index
}

// Restored returns an archive's state as it takes the place of a cluster's: in a new
// history, and at no lower a level. At level 1, now is not used.
func Restored(archive, replaced *Snapshot, history string, now time.Time) *Snapshot {
	tx := newMutation(archive, now.UTC())
	_ = tx.atomically(func() error { // it cannot fail
		tx.raiseLevel(replaced.Level())
		tx.startHistory(HistoryStart{ID: history, After: replaced.LastIndex()})
		return nil
	})
	if replaced.Level() >= 2 {
		// A write that was applied just before the restore may be sent again just after it.
		tx.trees[callers.slot], tx.trees[outcomes.slot] = replaced.trees[callers.slot], replaced.trees[outcomes.slot]
	}
	return tx.Snapshot
}

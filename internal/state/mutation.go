package state

import (
	"errors"
	"slices"
	"time"

	"muster/internal/model"
)

// A Mutation is the state while a log entry is applied. It reads its own writes.
type Mutation struct {
	*Snapshot
	now     time.Time    // stamped on the entry by the leader
	author  model.Author // of the running command
	owned   []bool       // by table slot: whether the tree is this entry's own copy
	undo    []func()     // reverts the running command
	touched []Topic
	visits  map[string]*visit // by caller
	// remembered counts the bytes of the results that this entry keeps for retries.
	remembered int
	writes     int // to tables; see Store.Work
}

func newMutation(before *Snapshot, now time.Time) *Mutation {
	return &Mutation{
		Snapshot: &Snapshot{head: before.head, trees: slices.Clone(before.trees)},
		now:      now,
		owned:    make([]bool, len(tables)),
		visits:   map[string]*visit{},
	}
}

// index is the index that the running command gets if it changes something.
func (tx *Mutation) index() uint64 { return tx.Last + 1 }

// stamp returns the indexes of a record that the running command writes. Pass
// the old record's, or the zero value for a new record.
func (tx *Mutation) stamp(old model.Indexes) model.Indexes {
	if old.CreateIndex == 0 {
		old.CreateIndex = tx.index()
	}
	old.ModifyIndex = tx.index()
	return old
}

// savepoint marks a place in the running command that it can go back to.
type savepoint struct {
	undo, touched int
	retained      int64
}

func (tx *Mutation) savepoint() savepoint {
	return savepoint{len(tx.undo), len(tx.touched), tx.Retained}
}

func (tx *Mutation) rollback(to savepoint) {
	for _, undo := range slices.Backward(tx.undo[to.undo:]) {
		undo()
	}
	tx.undo, tx.touched = tx.undo[:to.undo], tx.touched[:to.touched]
	tx.Retained = to.retained
}

// applied wraps an error that is reported to the caller and undoes nothing.
type applied struct{ error }

func (a applied) Unwrap() error { return a.error }

// atomically runs one command: all of it, under a new index if it wrote
// anything, or none of it if it fails.
func (tx *Mutation) atomically(command func() error) error {
	tx.undo = tx.undo[:0]
	start := tx.savepoint()
	err := command()
	if _, kept := errors.AsType[applied](err); err != nil && !kept {
		tx.rollback(start)
		return err
	}
	if len(tx.undo) > 0 {
		tx.Last++
	}
	return err
}

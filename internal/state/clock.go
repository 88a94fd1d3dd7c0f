package state

import (
	"maps"
	"slices"
	"time"

	"muster/internal/model"
)

// Deadlines are stored by the leader's wall clock, which can be set, and which differs
// between leaders. The leader reports each step of that clock, and the deadlines move
// with it, so that a step neither ends a lock delay early nor makes it last.

// ClockTolerance is the largest step that is not worth reporting.
const ClockTolerance = time.Second

// StepClock says that the leader's clock was set forward by this much, or back if it is negative.
var StepClock = commandAt(2, "clock.step", func(tx *Mutation, by time.Duration) (struct{}, error) {
	tx.stepClock(by)
	return struct{}{}, nil
})

// ResumeClock is a new leader's first command. It cannot know how its clock compares
// with the last leader's, so the time since the last entry does not count.
var ResumeClock = commandAt(2, "clock.resume", func(tx *Mutation, _ struct{}) (struct{}, error) {
	tx.resumeClock()
	return struct{}{}, nil
})

func (tx *Mutation) resumeClock() {
	switch gap := tx.now.Sub(tx.Clock); {
	case tx.Clock.IsZero():
	case gap.Abs() > ClockTolerance:
		tx.stepClock(gap)
	default:
		tx.Uncounted += gap // a key must not expire early by even this much
	}
}

// stepClock moves the stored times, and leaves none later than it could legally be.
func (tx *Mutation) stepClock(by time.Duration) {
	tx.Uncounted += by
	moved := func(at time.Time, longest time.Duration) time.Time {
		return slices.MinFunc([]time.Time{at.Add(by), tx.now.Add(longest)}, time.Time.Compare).UTC()
	}
	for key, until := range maps.Collect(lockDelays.scan(tx.Snapshot, "")) {
		if next := moved(until, model.MaxLockDelay); !next.Equal(until) {
			lockDelays.put(tx, key, next)
		}
	}
	for id, c := range maps.Collect(callers.scan(tx.Snapshot, "")) {
		if next := moved(c.LastSeen, 0); !next.Equal(c.LastSeen) {
			c.LastSeen = next
			callers.put(tx, id, c)
		}
	}
	// A failure keeps its date, which operators read, unless that is in the future.
	for _, owner := range owners.values(tx.Snapshot, "") {
		if owner.FailedAt.After(tx.now) {
			corrected := *owner
			corrected.FailedAt = moved(owner.FailedAt, 0)
			tx.putOwner(corrected)
		}
	}
}

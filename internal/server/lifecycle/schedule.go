package lifecycle

import (
	"cmp"
	"time"

	"github.com/tidwall/btree"
)

// schedule says when each node is next to be reviewed. It is ordered by time, so
// thousands of failed nodes can wait in it without slowing a step.
type schedule struct {
	byNode map[string]time.Time
	byTime *btree.BTreeG[scheduledReview]
}

type scheduledReview struct {
	at     time.Time
	nodeID string
}

func newSchedule() schedule {
	return schedule{
		byNode: map[string]time.Time{},
		byTime: btree.NewBTreeG(func(a, b scheduledReview) bool {
			return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.nodeID, b.nodeID)) < 0
		}),
	}
}

// at has a node reviewed no later than t. Only the earliest time is kept, since each
// review schedules the next.
func (a schedule) at(t time.Time, nodeID string) {
	if old, ok := a.byNode[nodeID]; ok {
		if !t.Before(old) {
			return
		}
		a.byTime.Delete(scheduledReview{old, nodeID})
	}
	a.byNode[nodeID] = t
	a.byTime.Set(scheduledReview{t, nodeID})
}

// now has a node reviewed as soon as possible.
func (a schedule) now(nodeID string) { a.at(time.Time{}, nodeID) }

func (a schedule) next() (time.Time, bool) {
	first, ok := a.byTime.Min()
	return first.at, ok
}

// takeDue removes and returns the nodes that are due.
func (a schedule) takeDue(now time.Time) []string {
	var due []string
	for at, ok := a.next(); ok && !at.After(now); at, ok = a.next() {
		first, _ := a.byTime.PopMin()
		delete(a.byNode, first.nodeID)
		due = append(due, first.nodeID)
	}
	return due
}

// cancel takes a node off the schedule.
func (a schedule) cancel(nodeID string) {
	a.byTime.Delete(scheduledReview{a.byNode[nodeID], nodeID})
	delete(a.byNode, nodeID)
}

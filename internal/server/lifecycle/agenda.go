package lifecycle

import (
	"cmp"
	"time"

	"github.com/tidwall/btree"
)

// agenda says when each node is next to be reviewed. Thousands of failed nodes
// can wait in it at no cost to a step.
type agenda struct {
	byNode map[string]time.Time
	byTime *btree.BTreeG[appointment]
}

type appointment struct {
	at     time.Time
	nodeID string
}

func newAgenda() agenda {
	return agenda{
		byNode: map[string]time.Time{},
		byTime: btree.NewBTreeG(func(a, b appointment) bool {
			return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.nodeID, b.nodeID)) < 0
		}),
	}
}

// at has a node reviewed no later than t. A review makes the next appointment
// itself, so only the earliest is kept.
func (a agenda) at(t time.Time, nodeID string) {
	if old, ok := a.byNode[nodeID]; ok {
		if !t.Before(old) {
			return
		}
		a.byTime.Delete(appointment{old, nodeID})
	}
	a.byNode[nodeID] = t
	a.byTime.Set(appointment{t, nodeID})
}

func (a agenda) now(nodeID string) { a.at(time.Time{}, nodeID) }

func (a agenda) next() (time.Time, bool) {
	first, ok := a.byTime.Min()
	return first.at, ok
}

// take removes and returns the nodes that are due.
func (a agenda) take(now time.Time) []string {
	var due []string
	for at, ok := a.next(); ok && !at.After(now); at, ok = a.next() {
		first, _ := a.byTime.PopMin()
		delete(a.byNode, first.nodeID)
		due = append(due, first.nodeID)
	}
	return due
}

// Package state is the replicated state and the commands that change it.
//
// It does no I/O and reads no clock or random source: times and IDs are chosen
// before a command enters the log, so every replica computes the same state.
// Each feature's file declares its tables, its topics, its commands and its reads.
package state

import (
	"fmt"
	"sync/atomic"
	"time"
)

// Snapshot is the whole state at one moment. It never changes, and neither may
// the records read from it.
type Snapshot struct {
	head
	trees []any // by table slot
}

type head struct {
	// History names the run of indexes since the last restore or recovery.
	History string
	// Last is the index of the latest command that changed something.
	Last uint64
	// Base is where this history began. No result's index is lower.
	Base uint64
	// Floor is at least the index of every collected tombstone.
	Floor uint64
	// Generation is the state's level, if above the first.
	Generation int `cbor:",omitzero"`
	// Clock is the time of the latest entry.
	Clock time.Time `cbor:",omitzero" level:"2"`
	// Uncounted sums the steps of the leaders' clocks and the gaps between leaderships.
	Uncounted time.Duration `cbor:",omitzero" level:"2"`
	// Retained is the size of all revisions, in bytes.
	Retained int64 `cbor:",omitzero" level:"2"`
}

func emptySnapshot() *Snapshot {
	// Indexes start at 1, since a client that is told 0 spins instead of blocking.
	s := &Snapshot{head: head{Last: 1, Base: 1, Floor: 1}}
	for _, t := range tables {
		s.trees = append(s.trees, t.newTree())
	}
	return s
}

// History names the run of indexes that this state belongs to. Indexes from
// different histories say nothing about each other's contents.
func (s *Snapshot) History() string { return s.head.History }

// LastIndex returns the index of the latest change.
func (s *Snapshot) LastIndex() uint64 { return s.Last }

// Store holds the current state. Any number of goroutines may read and watch it,
// while one at a time calls Apply or Replace.
type Store struct {
	current atomic.Pointer[Snapshot]
	watches watchHub
	work    atomic.Int64
}

// NewStore returns an empty store.
func NewStore() *Store {
	s := &Store{}
	s.current.Store(emptySnapshot())
	return s
}

// Snapshot returns the current state, at no cost.
func (s *Store) Snapshot() *Snapshot { return s.current.Load() }

// Work counts the commands that Apply has run and their writes to tables. It tells what
// replaying them would cost, which their size does not.
func (s *Store) Work() int64 { return s.work.Load() }

// Replace swaps in a loaded snapshot and wakes every watcher.
func (s *Store) Replace(snapshot *Snapshot) {
	s.current.Store(snapshot)
	s.watches.wakeAll()
}

// Apply runs the commands of one log entry, and returns a result for each.
//
// An error means that the entry is damaged or comes from a newer version.
// Nothing was applied, and the server must stop rather than skip it.
func (s *Store) Apply(data []byte) ([]Result, error) {
	entry, err := decodeEntry(data)
	if err != nil {
		return nil, err
	}
	before := s.Snapshot()
	tx := newMutation(before, entry.Time)
	tx.touched = make([]Topic, 0, len(entry.Proposals))
	results := make([]Result, len(entry.Proposals))
	for i, proposal := range entry.Proposals {
		tx.author = entry.authorOf(i)
		if results[i], err = tx.runOnce(proposal); err != nil {
			return nil, err
		}
	}
	if tx.Level() > Level {
		return nil, fmt.Errorf("the cluster has moved to format level %d, and this version holds level %d: upgrade this server", tx.Level(), Level)
	}
	if tx.Level() >= 2 {
		tx.Clock = tx.now
	}
	tx.endVisits()
	tx.trimRevisions()
	s.work.Add(int64(len(results) + tx.writes))
	s.current.Store(tx.Snapshot)
	if tx.History() != before.History() {
		s.watches.wakeAll()
	} else {
		s.watches.wake(tx.touched)
	}
	return results, nil
}

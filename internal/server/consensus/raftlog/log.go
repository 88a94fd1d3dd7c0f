// Package raftlog keeps Raft's entries and its few other values on disk, at the cost of one
// sync per write.
//
// It is Muster's own because every write to the cluster waits for it, and the
// existing stores fall short: raft-boltdb syncs twice per write, and raft-wal v0.4.0 cannot
// be written again after a kill between two segments. DESIGN.md gives the format and why it
// is safe.
package raftlog

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"sync"

	"github.com/hashicorp/raft"

	"muster/internal/lib/disk"
)

// Log implements raft.LogStore and raft.StableStore. A write that fails changes
// nothing that can be read, though it may show after a restart if no other followed it.
type Log struct {
	dir         directory
	segmentSize int64
	dropped     int64 // see Dropped

	writing sync.Mutex
	tail    segment // where the last write went, or was meant to; zero in a new log
	newest  uint64  // the number of the last segment on disk
	encoder encoder

	removing sync.Mutex
	oldest   uint64 // the number of the first segment on disk

	mu       sync.RWMutex // changes need both mu and writing, so either is enough for reading
	contents contents
	closed   bool
}

// Close needs no sync, since every write has been synced.
func (l *Log) Close() error {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	return l.tail.close()
}

// write makes one change durable, and then visible. The caller holds l.writing.
func (l *Log) write(c change, entries []*raft.Log) error {
	if l.closed {
		return os.ErrClosed
	}
	if err := l.rotateIfFull(); err != nil {
		return err
	}
	if l.tail.empty() {
		// A segment's first record repeats every value, so that older segments can be deleted.
		all := maps.Clone(l.contents.values)
		maps.Copy(all, c.Values)
		c.Values = all
	}
	record, err := l.encoder.encode(c, entries)
	if err != nil {
		return err
	}
	at, err := l.tail.append(record)
	if err != nil {
		return err
	}
	locations := entryLocations(record[headerSize:], l.tail.number, at+headerSize)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.contents.apply(c, locations, padded(record[headerSize:]))
	return nil
}

// rotateIfFull moves on from a full segment. A segment is written to only once the next one
// exists. The newest file is therefore always empty, and if it is not, Open knows that a
// file is missing.
func (l *Log) rotateIfFull() error {
	if !l.tail.full() {
		return nil
	}
	next := l.tail.number + 1
	for ; l.newest <= next; l.newest++ {
		if err := createSegment(l.dir.path(l.newest+1), l.newest+1, l.segmentSize); err != nil {
			return err
		}
	}
	fresh, err := openSegment(l.dir.path(next), next)
	if err != nil {
		return err
	}
	_ = l.tail.close() // all that it holds is synced
	l.tail = fresh
	return nil
}

// StoreLog implements raft.LogStore.
func (l *Log) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

// StoreLogs appends all of the entries or none. An empty log may start at any
// index; after that they must follow one another.
func (l *Log) StoreLogs(entries []*raft.Log) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	span := l.contents.span
	for _, entry := range entries {
		if span.Count > 0 && entry.Index != span.Last+1 {
			return fmt.Errorf("entry %d cannot follow entry %d", entry.Index, span.Last)
		}
		span.Last, span.Count = entry.Index, span.Count+1
	}
	return l.write(change{span: span}, entries)
}

// DeleteRange removes entries from the start of the log or from its end.
func (l *Log) DeleteRange(from, to uint64) error {
	needed, err := l.recordRemoval(from, to)
	if err != nil {
		return err
	}
	// Appends go on meanwhile. Each removal is synced, so that a crash leaves no gap.
	l.removing.Lock()
	defer l.removing.Unlock()
	for ; l.oldest < needed; l.oldest++ {
		if disk.Remove(l.dir.path(l.oldest)) != nil {
			break // the entries are gone all the same, and the next call tries the file again
		}
	}
	return nil
}

// recordRemoval writes a removal to the log, and returns the first segment that is still
// needed. Files are deleted only afterwards, so a crash in between leaves only spare files.
func (l *Log) recordRemoval(from, to uint64) (needed uint64, _ error) {
	l.writing.Lock()
	defer l.writing.Unlock()
	span := l.contents.span
	from, to = max(from, span.first()), min(to, span.Last)
	switch {
	case span.Count == 0 || from > to:
		return 0, nil
	case to == span.Last:
		span.Last = from - 1
	case from != span.first():
		return 0, fmt.Errorf("entries %d to %d are at neither end of the log", from, to)
	}
	span.Count -= to - from + 1
	if err := l.write(change{span: span}, nil); err != nil {
		return 0, err
	}
	if span.Count == 0 {
		return l.tail.number, nil
	}
	return l.contents.locations[0].segment, nil
}

// FirstIndex is 0 for an empty log.
func (l *Log) FirstIndex() (uint64, error) {
	first, _ := l.bounds()
	return first, nil
}

// LastIndex is 0 for an empty log.
func (l *Log) LastIndex() (uint64, error) {
	_, last := l.bounds()
	return last, nil
}

// SizeFrom returns the bytes that were written for an entry and all that came after it.
// Before the first entry, that is the size of the whole log but for its unused blocks.
func (l *Log) SizeFrom(index uint64) int64 {
	l.mu.RLock()
	defer l.mu.RUnlock()
	c := &l.contents
	if c.Count == 0 || index > c.Last {
		return 0
	}
	return c.written - c.locations[max(index, c.first())-c.first()].before
}

func (l *Log) bounds() (first, last uint64) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if l.contents.Count == 0 {
		return 0, 0
	}
	return l.contents.first(), l.contents.Last
}

// GetLog fails with raft.ErrLogNotFound, or with disk.ErrDamaged if the entry is
// no longer as it was written: a leader must not hand that to its followers.
func (l *Log) GetLog(index uint64, entry *raft.Log) error {
	at, err := l.location(index)
	if err != nil {
		return err
	}
	// Read with no lock held, so that a follower that catches up delays no write.
	err = at.read(l.dir.path(at.segment), entry)
	if errors.Is(err, os.ErrNotExist) {
		if _, gone := l.location(index); gone != nil {
			return gone
		}
	}
	return err
}

func (l *Log) location(index uint64) (location, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	switch {
	case l.closed:
		return location{}, os.ErrClosed
	case index < l.contents.first() || index > l.contents.Last:
		return location{}, raft.ErrLogNotFound
	}
	return l.contents.locations[index-l.contents.first()], nil
}

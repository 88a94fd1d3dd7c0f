package raftlog

import (
	"bytes"
	"errors"
	"fmt"
	"os"
)

// segmentSize is small because a write waits while the next segment is made.
const segmentSize = 2 << 20

// Open reads the whole log in dir, or starts one. It drops a last write that was
// torn, and fails with disk.ErrDamaged for any other flaw. The caller must keep
// other processes out of dir.
func Open(dir string) (*Log, error) { return open(dir, segmentSize) }

func open(dir string, segmentSize int64) (_ *Log, err error) {
	l := &Log{dir: directory(dir), segmentSize: segmentSize, contents: contents{values: map[string][]byte{}}}
	if l.oldest, l.newest, err = l.dir.prepare(); err != nil {
		return nil, err
	}
	r := reader{Log: l}
	for number := l.oldest; number <= l.newest; number++ {
		if err := r.readSegment(number); err != nil {
			return nil, err
		}
	}
	switch {
	case r.last == nil && l.oldest == 1: // a new log
		return l, r.eraseLeftovers()
	case r.last == nil || uint64(len(l.contents.locations)) < l.contents.Count: // entries that no segment holds
		return nil, l.missing(l.oldest - 1)
	case l.tail.number == l.newest: // see rotateIfFull
		return nil, l.missing(l.newest + 1)
	}
	if err := r.eraseLeftovers(); err != nil {
		return nil, err
	}
	if err := r.rewriteLastRecord(); err != nil {
		return nil, err
	}
	return l, nil
}

// Dropped returns how many bytes Open found after the last whole record, up to the
// last that was not zero. They are a write that was torn, failed or damaged.
func (l *Log) Dropped() int64 { return l.dropped }

func (l *Log) missing(number uint64) error {
	return damaged(string(l.dir), "%s is missing", l.dir.path(number))
}

// A reader rebuilds a log's contents from its segments, in order.
type reader struct {
	*Log
	last   []byte // the latest whole record, which is in the tail
	lastAt int64
	damage error // set once the whole records have ended; returned if a later record was begun

	leftovers []leftover
}

func (r *reader) eraseLeftovers() error {
	for _, leftover := range r.leftovers {
		if err := leftover.erase(); err != nil {
			return err
		}
		r.dropped += leftover.to - leftover.from
	}
	return nil
}

func (r *reader) readSegment(number uint64) error {
	path := r.dir.path(number)
	data, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return r.missing(number)
	} else if err != nil {
		return err
	}
	s, err := readSegmentHeader(bytes.NewReader(data), path, number)
	if err != nil {
		return err
	}
	if int64(len(data)) < s.size {
		return damaged(path, "it has %d of its %d bytes", len(data), s.size)
	}
	unread := s.end
	if r.damage == nil {
		if err := r.readRecords(&s, data); err != nil {
			return fmt.Errorf("%s has a record that this version cannot read: %w", path, err)
		}
		if s.full() {
			return nil
		}
		r.damage = damaged(path, "the checksum at byte %d does not match", s.end)
		unread = s.end
		s.end += BlockSize // the marker of the record that is not whole does not count
	}
	// A write begins only after the previous one was synced. So a marker after the bad
	// record shows that the record was once whole and may have been acknowledged: that is
	// damage. With no later marker it is taken for a torn last write, which nobody was told
	// had succeeded, and is dropped.
	if s.hasMarkerFrom(data, s.end) {
		return r.damage
	}
	if leftover, found := findLeftover(path, data, unread); found {
		r.leftovers = append(r.leftovers, leftover)
	}
	return nil
}

func (r *reader) readRecords(s *segment, data []byte) error {
	for {
		record := s.nextRecord(data)
		if record == nil {
			return nil
		}
		payload := record[headerSize:]
		c, err := decodeChange(payload)
		if err != nil {
			return err
		}
		r.contents.apply(c, entryLocations(payload, s.number, s.end+headerSize), padded(payload))
		r.last, r.lastAt = record, s.end
		s.advance(payload)
		r.tail = *s
	}
}

// rewriteLastRecord writes and syncs the last record again, before Raft can rely on it. It
// may exist only in the page cache: its writer was killed before the sync, or the sync
// failed, after which Linux treats the pages as clean.
func (r *reader) rewriteLastRecord() error {
	file, err := os.OpenFile(r.dir.path(r.tail.number), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	r.tail.file = dataFile{file}
	if err := r.tail.writeAndSync(r.last, r.lastAt); err != nil {
		return errors.Join(err, file.Close())
	}
	return nil
}

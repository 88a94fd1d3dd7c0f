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
	case r.last == nil && l.oldest == 1:
		return l, r.eraseRemnants()
	case r.last == nil || uint64(len(l.contents.places)) < l.contents.Count:
		return nil, l.missing(l.oldest - 1)
	case l.tail.number == l.newest:
		return nil, l.missing(l.newest + 1)
	}
	if err := r.eraseRemnants(); err != nil {
		return nil, err
	}
	if err := r.resume(); err != nil {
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
	broken error // says where the whole records ended, once they have

	remnants []remnant
}

func (r *reader) eraseRemnants() error {
	for _, remnant := range r.remnants {
		if err := remnant.erase(); err != nil {
			return err
		}
		r.dropped += remnant.to - remnant.from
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
	s, err := readHead(bytes.NewReader(data), path, number)
	if err != nil {
		return err
	}
	if int64(len(data)) < s.size {
		return damaged(path, "it has %d of its %d bytes", len(data), s.size)
	}
	unread := s.end
	if r.broken == nil {
		if err := r.readRecords(&s, data); err != nil {
			return fmt.Errorf("%s has a record that this version cannot read: %w", path, err)
		}
		if s.full() {
			return nil
		}
		r.broken = damaged(path, "the checksum at byte %d does not match", s.end)
		unread, s.end = s.end, s.end+BlockSize
	}
	// No write begins before the last is synced, so only the very last can be torn.
	if s.beginsFrom(data, s.end) {
		return r.broken
	}
	if remnant, found := findRemnant(path, data, unread); found {
		r.remnants = append(r.remnants, remnant)
	}
	return nil
}

func (r *reader) readRecords(s *segment, data []byte) error {
	for record := s.next(data); record != nil; record = s.next(data) {
		payload := record[headerSize:]
		c, err := decodeChange(payload)
		if err != nil {
			return err
		}
		r.contents.apply(c, entryPlaces(payload, s.number, s.end+headerSize), padded(payload))
		r.last, r.lastAt = record, s.end
		s.pass(payload)
		r.tail = *s
	}
	return nil
}

// resume writes the last record again. It may have been read from memory alone: its
// writer was killed, or its sync failed, after which Linux counts the pages as clean.
func (r *reader) resume() error {
	file, err := os.OpenFile(r.dir.path(r.tail.number), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	r.tail.file = dataFile{file}
	if err := r.tail.put(r.last, r.lastAt); err != nil {
		return errors.Join(err, file.Close())
	}
	return nil
}

package raftlog

import "maps"

// A span is the entries that a log holds: the Count that end at Last.
type span struct {
	Last  uint64 `cbor:"1,keyasint"`
	Count uint64 `cbor:"2,keyasint"`
}

func (s span) first() uint64 { return s.Last - s.Count + 1 }

// A change is what one write does. It holds the resulting span and not a difference, so
// that the log can be read starting from any segment.
type change struct {
	span
	Values map[string][]byte `cbor:"3,keyasint,omitempty"`
}

// contents are the in-memory index of the log: the result of applying every change.
type contents struct {
	span
	values map[string][]byte
	// locations are those of the entries up to Last. While a log is being opened there
	// may be fewer than Count, for entries in segments that have since been removed.
	locations []location
	// written counts the bytes of all the records since the log was opened, from its oldest.
	written int64
}

// apply takes a change, the locations of the entries that it appends, and the size of its
// record.
func (c *contents) apply(next change, added []location, size int64) {
	before := c.written
	for i := range added {
		added[i].before = before
		before += int64(added[i].size)
	}
	c.written += size

	// Keep the entries up to the one that the added ones follow. Later ones were truncated.
	var kept uint64
	follows := next.Last - uint64(len(added))
	if follows <= c.Last && c.Last-follows < uint64(len(c.locations)) {
		kept = uint64(len(c.locations)) - (c.Last - follows)
	}
	c.locations = append(c.locations[:kept], added...)
	// Drop the entries that were removed from the start.
	if known := uint64(len(c.locations)); known > next.Count {
		c.locations = c.locations[known-next.Count:]
	}
	c.span = next.span
	maps.Copy(c.values, next.Values)
}

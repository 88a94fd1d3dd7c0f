package raftlog

import "maps"

// A span is the entries that a log holds: the Count that end at Last.
type span struct {
	Last  uint64 `cbor:"1,keyasint"`
	Count uint64 `cbor:"2,keyasint"`
}

func (s span) first() uint64 { return s.Last - s.Count + 1 }

// A change is what one write does. It gives the span that results and not the
// step to it, so that reading can start at any segment.
type change struct {
	span
	Values map[string][]byte `cbor:"3,keyasint,omitempty"`
}

// contents are the sum of the changes.
type contents struct {
	span
	values map[string][]byte
	// places locate the entries that end at Last. While a log is being opened there
	// may be fewer than Count, for entries in segments that have since been removed.
	places []place
	// written counts the bytes of all the records since the log was opened, from its oldest.
	written int64
}

// apply takes a change and the entries that came with it, which end its span.
// size is that of their record.
func (c *contents) apply(next change, added []place, size int64) {
	before := c.written
	for i := range added {
		added[i].before = before
		before += int64(added[i].size)
	}
	c.written += size

	var kept uint64
	if follows := next.Last - uint64(len(added)); follows <= c.Last && c.Last-follows < uint64(len(c.places)) {
		kept = uint64(len(c.places)) - (c.Last - follows)
	}
	c.places = append(c.places[:kept], added...)
	if known := uint64(len(c.places)); known > next.Count {
		c.places = c.places[known-next.Count:]
	}
	c.span = next.span
	maps.Copy(c.values, next.Values)
}

package logging

import (
	"cmp"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strings"
	"time"
)

const (
	// repeatWindow is how long copies of a warning or error are counted before
	// the count is written.
	repeatWindow = time.Minute
	// maxRepeats bounds the lines being counted. Lines past it are just written.
	maxRepeats = 1024
)

// repeats folds the copies of a warning or error into a count. Log.mu guards it.
//
// Folding must not reorder events: a check that fails, passes and fails again has
// to end the log as failing. So counts are written before any new line, and the
// first copy after a new line is written in full.
type repeats struct {
	known   map[string]*repeat
	counted []*repeat // those with a count to write
	seen    uint64    // numbers the lines
	lastNew uint64    // the number of the latest line that was no copy
	timer   *time.Timer
}

// A repeat counts the copies of one line.
type repeat struct {
	last    *entry
	number  uint64 // of last
	count   int
	current bool // it has occurred in this window
}

// writeOrCount writes e, unless it is a copy of a line that still stands.
func (l *Log) writeOrCount(e *entry) {
	if e.level < slog.LevelInfo { // detail is no event, and would end every run of copies
		l.write(e)
		return
	}
	l.repeats.seen++
	r := l.repeatOf(e)
	if r.number == 0 {
		l.repeats.lastNew = l.repeats.seen
	}
	stands := r.number >= l.repeats.lastNew
	r.last, r.number, r.current = e, l.repeats.seen, true
	if !stands {
		l.writeCounts()
		l.write(e)
		return
	}
	if r.count == 0 {
		l.repeats.counted = append(l.repeats.counted, r)
	}
	r.count++
}

// repeatOf returns a zero repeat for a line that is new, or is never folded.
func (l *Log) repeatOf(e *entry) *repeat {
	if e.level < slog.LevelWarn {
		return &repeat{}
	}
	key := e.identity()
	r := l.repeats.known[key]
	if r != nil {
		return r
	}
	if len(l.repeats.known) == 0 {
		l.repeats.timer = time.AfterFunc(repeatWindow, l.endWindow)
	}
	r = &repeat{}
	if len(l.repeats.known) < maxRepeats {
		l.repeats.known[key] = r
	}
	return r
}

// endWindow writes the counts, and forgets the lines that have stopped.
func (l *Log) endWindow() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return
	}
	l.writeCounts()
	maps.DeleteFunc(l.repeats.known, func(_ string, r *repeat) bool { return !r.current })
	for _, r := range l.repeats.known {
		r.current = false
	}
	if len(l.repeats.known) > 0 {
		l.repeats.timer.Reset(repeatWindow)
	}
}

// writeCounts writes them in the order of each line's latest copy.
func (l *Log) writeCounts() {
	slices.SortFunc(l.repeats.counted, func(a, b *repeat) int { return cmp.Compare(a.number, b.number) })
	for _, r := range l.repeats.counted {
		attrs := append(slices.Clip(r.last.attrs), slog.Int("repeated", r.count))
		l.write(newEntry(r.last.level, r.last.module, r.last.message, attrs))
		r.count = 0
	}
	l.repeats.counted = nil
}

// identity leaves out what differs between copies of one complaint: times, durations
// such as a growing back-off, and the port that a caller came from.
func (e *entry) identity() string {
	parts := []string{e.level.String(), e.module, e.message}
	for _, attr := range e.attrs {
		if kind := attr.Value.Kind(); kind == slog.KindDuration || kind == slog.KindTime {
			continue
		}
		value := attr.Value.String()
		if host, _, err := net.SplitHostPort(value); attr.Key == "from" && err == nil {
			value = host
		}
		parts = append(parts, attr.Key, value)
	}
	return strings.Join(parts, "\x00")
}

package logging

import (
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"

	"muster/internal/lib/pace"
)

// drainTimeout is how long a stopping agent waits for an output to take its last lines.
const drainTimeout = 2 * time.Second

// Line is one line for an output, with its newline.
type Line struct {
	Text  []byte
	Level slog.Level
}

// Output is somewhere that lines go. One goroutine calls its functions.
type Output struct {
	Name string
	// MaxQueuedBytes may wait behind the lines that are being written.
	MaxQueuedBytes int
	// FlushTimeout is how long Flush waits.
	FlushTimeout time.Duration
	Write        func(Line) error
	Close        func() error // may be nil
	// Gap returns the line that stands where some were lost.
	Gap func(lost int) Line
	// Failed hears of each write that fails. It may be nil.
	Failed func(error)
}

// A Queue writes to an output in the background, so that a full pipe or a hung
// disk holds up no work. It counts the lines that it loses, and says so in their place.
type Queue struct {
	output Output
	wake   chan struct{}
	done   chan error
	slow   atomic.Bool // the output is behind, so nobody waits for it

	mu      sync.Mutex
	lines   []Line
	bytes   int
	dropped int // after those lines
	closed  bool
	// written is closed once the latest batch of lines has been written or refused.
	written chan struct{}
}

// NewQueue starts writing to an output. Close the result.
func NewQueue(output Output) *Queue {
	q := &Queue{output: output, wake: make(chan struct{}, 1), done: make(chan error, 1)}
	go q.run()
	return q
}

// Add never waits. It reports false if the line was dropped.
func (q *Queue) Add(line Line) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	// After one drop, shorter lines are dropped too, so that the gap is in one place.
	if q.closed || q.dropped > 0 || q.bytes >= q.output.MaxQueuedBytes {
		q.dropped++
		q.countLoss()
		return false
	}
	if len(q.lines) == 0 {
		q.written = make(chan struct{})
	}
	q.lines = append(q.lines, line)
	q.bytes += len(line.Text)
	pace.Nudge(q.wake)
	return true
}

// Flush waits for the lines that have been added, so that a crash cannot lose them. Once the
// output has taken longer than FlushTimeout, Flush returns at once until it keeps up again.
func (q *Queue) Flush() {
	written := q.latest()
	if written == nil || q.slow.Load() {
		return
	}
	select {
	case <-written:
	case <-time.After(q.output.FlushTimeout):
		q.slow.Store(true)
	}
}

func (q *Queue) latest() <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.written
}

func (q *Queue) countLoss() {
	metrics.IncrCounterWithLabels([]string{"agent", "log", "dropped"}, 1, []metrics.Label{{Name: "output", Value: q.output.Name}})
}

func (q *Queue) take() (lines []Line, written chan struct{}, dropped int, closed bool) {
	<-q.wake
	q.mu.Lock()
	defer q.mu.Unlock()
	lines, dropped = q.lines, q.dropped
	q.lines, q.bytes, q.dropped = nil, 0, 0
	return lines, q.written, dropped, q.closed
}

func (q *Queue) run() {
	lost := 0
	markGap := func() {
		if lost > 0 && q.output.Write(q.output.Gap(lost)) == nil {
			lost = 0
		}
	}
	for {
		lines, written, dropped, closed := q.take()
		began := time.Now()
		for _, line := range lines {
			markGap()
			if !q.write(line) {
				lost++
			}
		}
		if len(lines) > 0 {
			q.slow.Store(time.Since(began) >= q.output.FlushTimeout)
			close(written)
		}
		lost += dropped
		markGap()
		if closed {
			break
		}
	}
	if q.output.Close != nil {
		q.done <- q.output.Close()
	}
	close(q.done)
}

func (q *Queue) write(line Line) bool {
	err := q.output.Write(line)
	if err != nil {
		q.countLoss()
		if q.output.Failed != nil {
			q.output.Failed(err)
		}
	}
	return err == nil
}

// Close writes what is queued and closes the output, or gives up on one that is stuck.
func (q *Queue) Close() error {
	q.mu.Lock()
	q.closed = true
	pace.Nudge(q.wake)
	q.mu.Unlock()
	select {
	case err := <-q.done:
		return err
	case <-time.After(drainTimeout):
		return errors.New(q.output.Name + " is stuck, so its last lines are lost")
	}
}

package consensus

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"muster/internal/lib/disk"
	"muster/internal/lib/pace"
	"muster/internal/server/consensus/raftlog"
)

const damageAdvice = "if the other servers have a leader, move this server's raft directory away and start it again, " +
	"and it will copy their data; otherwise restore a snapshot"

// withDamageAdvice adds what the operator should do to an error that reports a damaged
// file.
func withDamageAdvice(err error) error {
	if errors.Is(err, disk.ErrDamaged) {
		return fmt.Errorf("%w: %s", err, damageAdvice)
	}
	return err
}

const (
	// slowWrite is longer than a sound disk takes for one write.
	slowWrite = 500 * time.Millisecond
	// stallLimit is how long one write, or several slow ones in a row, may take
	// before the disk counts as failing.
	stallLimit = 3 * time.Second
	// writeSampleTTL is how long the duration of a finished write counts towards the disk's
	// speed.
	writeSampleTTL = 10 * time.Second
	// growthStep is how many bytes are stored between two signals on monitoredLog.grown.
	growthStep = 1 << 20
)

// monitoredLog records why writes to the log fail, and how long they take.
type monitoredLog struct {
	raft.LogStore
	log   *slog.Logger
	fault atomic.Pointer[diskFault] // nil while writes succeed
	grown chan struct{}             // wakes the compactor

	writing sync.Mutex // so that no write's time includes waiting for another
	stored  int        // bytes since the last signal; guarded by writing

	mu       sync.Mutex
	began    time.Time // of the write under way; zero if there is none
	ended    time.Time // of the latest write that is over
	took     time.Duration
	slowTime time.Duration // the sum of the slow writes since the last fast one
}

type diskFault struct {
	err error
	at  time.Time
}

func newMonitoredLog(store raft.LogStore, log *slog.Logger) *monitoredLog {
	return &monitoredLog{LogStore: store, log: log, grown: make(chan struct{}, 1)}
}

func (l *monitoredLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l *monitoredLog) StoreLogs(entries []*raft.Log) error {
	err := l.timed(func() error {
		err := l.LogStore.StoreLogs(entries)
		l.stored += raftlog.BlockSize // the least that a write takes
		for _, entry := range entries {
			l.stored += len(entry.Data)
		}
		if l.stored >= growthStep {
			l.stored = 0
			pace.Nudge(l.grown)
		}
		return err
	})
	return l.recordResult(err)
}

// timed runs one write to the log's files, and records how long it takes.
func (l *monitoredLog) timed(write func() error) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.mu.Lock()
	l.began = time.Now()
	l.mu.Unlock()

	err := write()

	l.mu.Lock()
	defer l.mu.Unlock()
	l.ended = time.Now()
	l.took = l.ended.Sub(l.began)
	l.began = time.Time{}
	if l.took < slowWrite {
		l.slowTime = 0
	} else {
		l.slowTime += l.took
	}
	return err
}

// diskSpeed is how the latest writes went.
type diskSpeed struct {
	pending time.Duration // how long the write under way has taken so far
	latest  time.Duration // that, or the time of the write before it if that is longer
	slow    bool          // slow writes in a row have taken stallLimit
}

func (l *monitoredLog) speed() (s diskSpeed) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var slowTime time.Duration
	if time.Since(l.ended) < writeSampleTTL {
		s.latest, slowTime = l.took, l.slowTime
	}
	if !l.began.IsZero() {
		s.pending = time.Since(l.began)
	}
	s.latest = max(s.latest, s.pending)
	s.slow = slowTime+s.pending >= stallLimit
	return s
}

// problem says why the log cannot be written, or is nil.
func (l *monitoredLog) problem() error {
	if pending := l.speed().pending; pending >= stallLimit {
		return fmt.Errorf("a write has not finished after %s", pending.Round(time.Second))
	}
	if fault := l.fault.Load(); fault != nil {
		return fault.err
	}
	return nil
}

// recordResult sets or clears the fault after a write, logs a change, and returns err.
func (l *monitoredLog) recordResult(err error) error {
	if err == nil {
		previous := l.fault.Swap(nil)
		if previous != nil {
			l.log.Info("the Raft log can be written again")
		}
		return nil
	}
	previous := l.fault.Swap(&diskFault{err, time.Now()})
	if previous == nil {
		l.log.Error("cannot write the Raft log, so this server acknowledges nothing until it can", "error", err)
	}
	return err
}

func (l *monitoredLog) GetLog(index uint64, entry *raft.Log) error {
	return withDamageAdvice(l.LogStore.GetLog(index, entry))
}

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

const damageCure = "if the other servers have a leader, move this server's raft directory away and start it again, " +
	"and it will copy their data; otherwise restore a snapshot"

// withCure adds what to do about damage to an error that reports it.
func withCure(err error) error {
	if errors.Is(err, disk.ErrDamaged) {
		return fmt.Errorf("%w: %s", err, damageCure)
	}
	return err
}

const (
	// slowWrite is longer than a sound disk takes for one write.
	slowWrite = 500 * time.Millisecond
	// stallLimit is how long one write, or several slow ones in a row, may take
	// before the disk counts as failing.
	stallLimit = 3 * time.Second
	// writeMemory is how long a finished write says something about the disk.
	writeMemory = 10 * time.Second
	// growthStep is how many bytes are stored between two signals on watchedLog.grown.
	growthStep = 1 << 20
)

// watchedLog remembers why writes fail, and how long they take.
type watchedLog struct {
	raft.LogStore
	log   *slog.Logger
	fault atomic.Pointer[diskFault] // nil while writes succeed
	grown chan struct{}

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

func newWatchedLog(store raft.LogStore, log *slog.Logger) *watchedLog {
	return &watchedLog{LogStore: store, log: log, grown: make(chan struct{}, 1)}
}

func (l *watchedLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l *watchedLog) StoreLogs(entries []*raft.Log) error {
	return l.wrote(l.timed(func() error {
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
	}))
}

// timed runs one write to the log's files, and records how long it takes.
func (l *watchedLog) timed(write func() error) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.mu.Lock()
	l.began = time.Now()
	l.mu.Unlock()

	err := write()

	l.mu.Lock()
	defer l.mu.Unlock()
	l.ended = time.Now()
	l.took, l.began = l.ended.Sub(l.began), time.Time{}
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

func (l *watchedLog) speed() (s diskSpeed) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var slowTime time.Duration
	if time.Since(l.ended) < writeMemory {
		s.latest, slowTime = l.took, l.slowTime
	}
	if !l.began.IsZero() {
		s.pending = time.Since(l.began)
	}
	s.latest, s.slow = max(s.latest, s.pending), slowTime+s.pending >= stallLimit
	return s
}

// problem says why the log cannot be written, or is nil.
func (l *watchedLog) problem() error {
	if pending := l.speed().pending; pending >= stallLimit {
		return fmt.Errorf("a write has not finished after %s", pending.Round(time.Second))
	}
	if fault := l.fault.Load(); fault != nil {
		return fault.err
	}
	return nil
}

// wrote notes how a write went, and returns its error.
func (l *watchedLog) wrote(err error) error {
	if err == nil {
		if l.fault.Swap(nil) != nil {
			l.log.Info("the Raft log can be written again")
		}
	} else if l.fault.Swap(&diskFault{err, time.Now()}) == nil {
		l.log.Error("cannot write the Raft log, so this server acknowledges nothing until it can", "error", err)
	}
	return err
}

func (l *watchedLog) GetLog(index uint64, entry *raft.Log) error {
	return withCure(l.LogStore.GetLog(index, entry))
}

package consensus

import (
	"sync/atomic"

	"muster/internal/lib/pace"

	"github.com/hashicorp/raft"
)

// retryWrite repeats a write until it succeeds or the engine stops.
func (e *engine) retryWrite(write func() error) error {
	for {
		err := write()
		if err == nil || !pace.Sleep(e.ctx, redialInterval) {
			return err
		}
	}
}

// retryingStableStore retries saving a term until it succeeds. Raft panics if that fails.
type retryingStableStore struct {
	raft.StableStore
	engine *engine
}

// SetUint64 saves a term, which is all that Raft passes to it. Several calls may be waiting
// for the disk at once, so a lower term never overwrites a higher.
func (s retryingStableStore) SetUint64(key []byte, term uint64) error {
	raise := func() error {
		if saved, err := s.GetUint64(key); err == nil && saved >= term {
			return nil
		}
		return s.StableStore.SetUint64(key, term)
	}
	err := s.engine.retryWrite(func() error {
		if err := s.engine.logs.timed(raise); err != nil {
			return s.engine.logs.recordResult(err)
		}
		return nil
	})
	if err != nil {
		// The engine is stopping, and Raft is about to be told that the term was saved.
		// Close its connections first, so that it cannot vote or reply in that term.
		s.engine.streamLayer.closeAll()
	}
	return nil
}

// retryingLog retries the write that follows a truncation, in which a follower replaces
// entries that conflict with its leader's. If that write failed, Raft would go on believing
// that it has the removed entries, and accept nothing more until a restart. Any other
// failed write is passed on to Raft, which handles it.
type retryingLog struct {
	*monitoredLog
	engine    *engine
	truncated atomic.Bool
}

func (l *retryingLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l *retryingLog) StoreLogs(entries []*raft.Log) error {
	store := func() error { return l.monitoredLog.StoreLogs(entries) }
	afterTruncation := l.truncated.Swap(false)
	if afterTruncation {
		return l.engine.retryWrite(store)
	}
	if fault := l.fault.Load(); fault != nil && l.engine.makingRoom.Load() {
		return fault.err // the free space is for the compactor
	}
	return store()
}

// DeleteRange truncates the end of the log, or compacts its start. Compaction spares the
// entries that a follower needs after a snapshot.
func (l *retryingLog) DeleteRange(from, to uint64) error {
	last, err := l.LastIndex()
	if err != nil || last == 0 {
		return err
	}
	if to >= last {
		l.truncated.Store(true)
		return l.monitoredLog.DeleteRange(from, to)
	}
	to = l.engine.compactable(to)
	if from > to {
		return nil
	}
	return l.monitoredLog.DeleteRange(from, to)
}

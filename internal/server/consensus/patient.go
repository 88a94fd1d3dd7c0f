package consensus

import (
	"sync/atomic"

	"muster/internal/lib/pace"

	"github.com/hashicorp/raft"
)

// insist repeats a write until it succeeds or the engine stops.
func (e *engine) insist(write func() error) error {
	for {
		err := write()
		if err == nil || !pace.Sleep(e.ctx, redialInterval) {
			return err
		}
	}
}

// patientStore waits until the term can be saved, where Raft would panic.
type patientStore struct {
	raft.StableStore
	engine *engine
}

// SetUint64 is given only terms. Several calls may wait for the disk at once, and the
// highest must stay.
func (s patientStore) SetUint64(key []byte, term uint64) error {
	raise := func() error {
		if saved, err := s.GetUint64(key); err == nil && saved >= term {
			return nil
		}
		return s.StableStore.SetUint64(key, term)
	}
	stopped := s.engine.insist(func() error {
		if err := s.engine.logs.timed(raise); err != nil {
			return s.engine.logs.wrote(err)
		}
		return nil
	}) != nil
	if stopped {
		s.engine.links.cutAll() // so nobody hears of what was not saved
	}
	return nil
}

// patientLog waits until entries can be stored in place of those just removed.
// If that write fails, Raft goes on believing in the removed ones, and accepts
// nothing more until it is restarted.
type patientLog struct {
	*watchedLog
	engine    *engine
	truncated atomic.Bool
}

func (l *patientLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l *patientLog) StoreLogs(entries []*raft.Log) error {
	store := func() error { return l.watchedLog.StoreLogs(entries) }
	if l.truncated.Swap(false) {
		return l.engine.insist(store)
	}
	if fault := l.fault.Load(); fault != nil && l.engine.makingRoom.Load() {
		return fault.err
	}
	return store()
}

func (l *patientLog) DeleteRange(from, to uint64) error {
	last, err := l.LastIndex()
	if err != nil || last == 0 {
		return err
	}
	if to >= last {
		l.truncated.Store(true)
		return l.watchedLog.DeleteRange(from, to)
	}
	if to = l.engine.compactable(to); from > to {
		return nil
	}
	return l.watchedLog.DeleteRange(from, to)
}

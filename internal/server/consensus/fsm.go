package consensus

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"muster/internal/state"
)

// A mark says what a log entry is. An entry without one holds commands.
type mark string

const (
	markCommands mark = ""
	markAnnounce mark = "announce" // the voters are about to change
	markPiece    mark = "piece"    // part of a state that is being restored
	markRestore  mark = "restore"  // the pieces are complete; holds the ID of the new history
	markSettle   mark = "settle"   // the change or restore before it is over, or abandoned
)

func (m mark) entry(data []byte) *raft.Log {
	return &raft.Log{Type: raft.LogCommand, Data: data, Extensions: []byte(m)}
}

// fsm applies the log to the store. It outlives an engine, so that readers never
// see the state go back while Raft restarts.
type fsm struct {
	store *state.Store
	fail  func(error)

	// unsettled is true between an announcement or first piece and its end.
	unsettled atomic.Bool
	// applied is the last entry in the store, or 0 just after Raft has loaded a snapshot.
	applied atomic.Uint64
	// latest pairs that entry with the state that it left. It is nil until one is applied.
	latest atomic.Pointer[appliedState]
	// steps rises as Apply or Restore begins and as it ends, so it is odd during one.
	steps atomic.Uint64

	// The rest belongs to Raft's applying goroutine while an engine runs.
	offered  uint64 // how far this engine has got; it starts again from the snapshot
	pieces   []io.Reader
	unusable error
}

// Apply returns a []state.Result or an error.
func (f *fsm) Apply(entry *raft.Log) any {
	f.steps.Add(1)
	defer f.steps.Add(1)
	if f.offered = entry.Index; entry.Index <= f.applied.Load() || f.unusable != nil {
		return f.unusable
	}
	results, err := f.apply(entry)
	if err != nil {
		f.unusable = fmt.Errorf("apply Raft entry %d: %w", entry.Index, err)
		f.fail(f.unusable)
		return f.unusable
	}
	f.applied.Store(entry.Index)
	f.latest.Store(&appliedState{entry.Index, f.store.Snapshot()})
	return results
}

func (f *fsm) apply(entry *raft.Log) ([]state.Result, error) {
	switch mark(entry.Extensions) {
	case markCommands:
		return f.store.Apply(entry.Data)
	case markAnnounce:
		f.unsettled.Store(true)
	case markPiece:
		f.unsettled.Store(true)
		f.pieces = append(f.pieces, bytes.NewReader(entry.Data))
	case markRestore:
		defer f.settle()
		return nil, f.restorePieces(string(entry.Data))
	case markSettle:
		f.settle()
	default:
		return nil, fmt.Errorf("its kind, %q, is unknown to this version: upgrade this server", entry.Extensions)
	}
	return nil, nil
}

func (f *fsm) settle() {
	f.pieces = nil
	f.unsettled.Store(false)
}

// Snapshot refuses while something is unsettled, so that no snapshot need say so.
func (f *fsm) Snapshot() (raft.FSMSnapshot, error) {
	switch {
	case f.unusable != nil:
		return nil, f.unusable
	case f.unsettled.Load() || f.offered < f.applied.Load():
		return nil, raft.ErrNothingNewToSnapshot
	}
	return savedState{f.store.Snapshot()}, nil
}

func (f *fsm) Restore(source io.ReadCloser) error {
	f.steps.Add(1)
	defer f.steps.Add(1)
	snapshot, err := state.Load(source)
	if err == nil {
		f.reset(snapshot)
	}
	return err
}

func (f *fsm) reset(to *state.Snapshot) {
	f.latest.Store(nil)
	f.store.Replace(to)
	f.applied.Store(0)
	f.settle()
}

type savedState struct{ *state.Snapshot }

func (s savedState) Persist(sink raft.SnapshotSink) error {
	if err := s.Save(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (savedState) Release() {}

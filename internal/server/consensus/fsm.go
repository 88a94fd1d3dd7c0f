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

// A mark says what kind of entry this is. It is stored in the entry's Extensions, and an
// entry without one holds commands.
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

	// unsettled is true from an announcement or a first piece until the settle or restore
	// entry that ends it.
	unsettled atomic.Bool
	// applied is the last entry in the store, or 0 just after Raft has loaded a snapshot.
	applied atomic.Uint64
	// latest pairs that entry with the state that it left. It is nil until one is applied.
	latest atomic.Pointer[appliedState]
	// applySeq is incremented when Apply or Restore begins and when it ends, so it is odd
	// while one runs. measureLag uses it to tell that the FSM was idle.
	applySeq atomic.Uint64

	// The rest belongs to Raft's applying goroutine while an engine runs.
	delivered uint64      // the last entry that this engine passed to Apply; it starts from the snapshot
	pieces    []io.Reader // of the restore under way
	applyErr  error       // once an entry has failed, no later one is applied
}

// Apply returns a []state.Result or an error. It skips the entries that the store already
// has from replay or from an earlier engine.
func (f *fsm) Apply(entry *raft.Log) any {
	f.applySeq.Add(1)
	defer f.applySeq.Add(1)
	f.delivered = entry.Index
	if entry.Index <= f.applied.Load() || f.applyErr != nil {
		return f.applyErr
	}
	results, err := f.apply(entry)
	if err != nil {
		f.applyErr = fmt.Errorf("apply Raft entry %d: %w", entry.Index, err)
		f.fail(f.applyErr)
		return f.applyErr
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

// Snapshot refuses in two cases. While a restore or a change of voters is unsettled, a
// snapshot would lose its pieces or its announcement. While the store is ahead of what this
// engine has delivered, Raft would give the snapshot too low an index, and the entries
// after that would be applied twice.
func (f *fsm) Snapshot() (raft.FSMSnapshot, error) {
	switch {
	case f.applyErr != nil:
		return nil, f.applyErr
	case f.unsettled.Load() || f.delivered < f.applied.Load():
		return nil, raft.ErrNothingNewToSnapshot
	}
	return savedState{f.store.Snapshot()}, nil
}

func (f *fsm) Restore(source io.ReadCloser) error {
	f.applySeq.Add(1)
	defer f.applySeq.Add(1)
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

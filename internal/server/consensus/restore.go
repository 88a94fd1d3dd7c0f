package consensus

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"muster/internal/lib/pace"
	"muster/internal/state"
)

// pieceSize keeps a restore from holding up the writes that pass between its pieces.
const pieceSize = 128 << 10

// Restore replaces the cluster's state and starts a new history. Call it on the leader,
// whose duties then start again. It fails like Propose.
//
// The state goes through the log in pieces, which each server only collects. One last entry
// switches to it, so every server switches at the same index, or none does. If the leader
// fails earlier, the next one appends a settle entry, which discards the pieces. Writes
// that commit between the pieces are ordered before the restore, and replaced by it.
//
// Raft's own Restore is not used. It switches the leader before anything is committed, and
// leaves it with a different state from its followers if it then loses leadership.
func (n *Node) Restore(ctx context.Context, snapshot *state.Snapshot) error {
	return n.exclusively(ctx, func(e *engine) error {
		if err := n.requireLevel(e, snapshot.Level(), "restoring this snapshot"); err != nil {
			return err
		}
		out := bufio.NewWriterSize(pieceWriter{ctx, e}, pieceSize)
		if err := snapshot.Save(out); err != nil {
			return err
		}
		if err := out.Flush(); err != nil {
			return err
		}
		history := uuid.NewString()
		if n.opts.Store.Snapshot().Level() >= 2 { // at level 1 the whole entry is the ID
			history += " " + time.Now().UTC().Format(time.RFC3339Nano)
		}
		if err := e.appendMark(markRestore, []byte(history)); err != nil {
			return err
		}
		defer pace.Nudge(e.restored)
		return n.seedAutopilot(e)
	})
}

type pieceWriter struct {
	ctx    context.Context
	engine *engine
}

func (w pieceWriter) Write(data []byte) (int, error) {
	for piece := range slices.Chunk(data, pieceSize) {
		if err := w.ctx.Err(); err != nil {
			return 0, err
		}
		if err := w.engine.appendMark(markPiece, bytes.Clone(piece)); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

// restorePieces switches to the state in the pieces. The entry holds the ID of the
// new history and, from level 2, the leader's time.
func (f *fsm) restorePieces(entry string) error {
	snapshot, err := state.Load(io.MultiReader(f.pieces...))
	if err != nil {
		return err
	}
	var now time.Time
	history, stamp, stamped := strings.Cut(entry, " ")
	if stamped {
		if now, err = time.Parse(time.RFC3339Nano, stamp); err != nil {
			return err
		}
	}
	f.store.Replace(state.Restored(snapshot, f.store.Snapshot(), history, now))
	return nil
}

package consensus

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"slices"

	"github.com/google/uuid"

	"muster/internal/pace"
	"muster/internal/state"
)

// pieceSize keeps a restore from holding up the writes that pass between its pieces.
const pieceSize = 128 << 10

// Restore replaces the cluster's state and starts a new history. Call it on the
// leader, whose duties then start again. It fails like Propose.
//
// The state goes through the log in pieces, and one last entry switches to it.
// Raft's own Restore switches the leader before anything is committed, and leaves
// it with another state than its followers if it then loses the lead.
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
		if err := e.appendMark(markRestore, []byte(uuid.NewString())); err != nil {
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

// restorePieces switches to the state in the pieces. Nobody sees it under its old history.
func (f *fsm) restorePieces(history string) error {
	snapshot, err := state.Load(io.MultiReader(f.pieces...))
	if err != nil {
		return err
	}
	staged := state.NewStore()
	staged.Replace(snapshot)
	start := state.HistoryStart{ID: history, After: f.store.Snapshot().LastIndex()}
	if _, err := state.StartHistory.Submit(context.Background(), &state.Direct{Store: staged}, start); err != nil {
		return err
	}
	f.store.Replace(staged.Snapshot())
	return nil
}

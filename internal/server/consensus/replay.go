package consensus

import (
	"fmt"
	"path/filepath"
	"time"

	"github.com/hashicorp/raft"

	"muster/internal/lib/heap"
	"muster/internal/lib/pace"
)

// progressInterval is how often the applied index is saved, if it has moved.
const progressInterval = time.Second

// replay loads the snapshot and applies the log up to the saved applied index. Raft applies
// nothing until it has a leader, but without a quorum operators still need their tokens,
// and clients their DNS. This is safe because an entry that was once applied is committed,
// and no leader can replace it.
func (n *Node) replay() error {
	snapshot, err := n.storage.newestSnapshot()
	if err != nil {
		return err
	}
	if n.fsm.applied.Load() < snapshot.Index {
		_, source, err := n.storage.snapshots.Open(snapshot.ID)
		if err == nil {
			defer source.Close()
			err = heap.WithoutCollections(func() error { return n.fsm.Restore(source) })
		}
		if err != nil {
			return fmt.Errorf("snapshot %s is damaged (%w): %s", filepath.Join(n.opts.Dir, "snapshots", snapshot.ID), err, damageAdvice)
		}
		n.fsm.applied.Store(snapshot.Index)
	}
	progress, err := n.storage.stable.GetUint64(appliedKey)
	if err != nil {
		return err
	}
	for index := n.fsm.applied.Load() + 1; index <= progress; index++ {
		var entry raft.Log
		if err := n.storage.logs.GetLog(index, &entry); err != nil {
			return err
		}
		if entry.Type != raft.LogCommand {
			continue
		}
		if err, failed := n.fsm.Apply(&entry).(error); failed {
			return err
		}
	}
	n.fsm.delivered = snapshot.Index
	return nil
}

// saveProgress saves the applied index periodically, and once more when the engine stops. A
// failure only makes the next replay stop earlier.
func (n *Node) saveProgress(e *engine) {
	saved := n.fsm.applied.Load()
	for running := true; running; {
		running = pace.Tick(e.ctx, progressInterval)
		applied := n.fsm.applied.Load()
		if applied <= saved {
			continue
		}
		if err := e.logs.timed(func() error { return e.stable.SetUint64(appliedKey, applied) }); err == nil {
			saved = applied
		}
	}
}

package consensus

import (
	"fmt"
	"path/filepath"
	"time"

	"muster/internal/lib/pace"

	"github.com/hashicorp/raft"
)

// progressInterval is how often the applied index is saved, if it has moved.
const progressInterval = time.Second

// replay brings the state to where it was before this server stopped. Raft
// applies nothing until it has a leader, and without a quorum operators still
// need their tokens, and clients their DNS.
func (n *Node) replay() error {
	snapshot, err := n.storage.newestSnapshot()
	if err != nil {
		return err
	}
	if n.fsm.applied.Load() < snapshot.Index {
		_, source, err := n.storage.snapshots.Open(snapshot.ID)
		if err == nil {
			defer source.Close()
			err = n.fsm.Restore(source)
		}
		if err != nil {
			return fmt.Errorf("snapshot %s is damaged (%w): %s", filepath.Join(n.opts.Dir, "snapshots", snapshot.ID), err, damageCure)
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
	n.fsm.offered = snapshot.Index
	return nil
}

// saveProgress runs with an engine. A failure only makes the next replay stop short.
func (n *Node) saveProgress(e *engine) {
	for saved, running := n.fsm.applied.Load(), true; running; {
		running = pace.Sleep(e.ctx, progressInterval)
		applied := n.fsm.applied.Load()
		if applied <= saved {
			continue
		}
		if err := e.logs.timed(func() error { return e.stable.SetUint64(appliedKey, applied) }); err == nil {
			saved = applied
		}
	}
}

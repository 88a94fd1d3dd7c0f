package consensus

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/hashicorp/raft"
)

// catchUpTime is how long a follower has to fetch the entries after its snapshot,
// beyond the time that the snapshot itself took.
const catchUpTime = 30 * time.Second

// A transfer is a snapshot that this server sends to a follower, or has just sent.
type transfer struct {
	term, index uint64
	until       time.Time // when to stop keeping the entries after it; zero while it is being sent
}

// InstallSnapshot records the transfer, so that compaction keeps the entries after the
// snapshot. On a busy cluster they would otherwise be gone when the follower needs them,
// and it would be sent one snapshot after another.
func (t *transport) InstallSnapshot(id raft.ServerID, target raft.ServerAddress, req *raft.InstallSnapshotRequest, resp *raft.InstallSnapshotResponse, data io.Reader) error {
	sent, began := transfer{term: req.Term, index: req.LastLogIndex}, time.Now()
	t.engine.transfers.Store(id, sent)
	err := t.NetworkTransport.InstallSnapshot(id, target, req, resp, data)
	sent.until = time.Now()
	if err == nil && resp.Success {
		sent.until = sent.until.Add(time.Since(began) + catchUpTime)
	}
	t.engine.transfers.Store(id, sent)
	return err
}

// compactable returns the highest index, up to through, that no follower needs after the
// snapshot it was sent. It forgets the transfers that have expired.
func (e *engine) compactable(through uint64) uint64 {
	for id, value := range e.transfers.Range {
		sent := value.(transfer)
		active := sent.until.IsZero() || time.Now().Before(sent.until)
		if active && e.leads(sent.term) {
			through = min(through, sent.index-1)
		} else {
			e.transfers.CompareAndDelete(id, sent)
		}
	}
	return through
}

// An alignedLog is a log that can continue from a snapshot that the leader sent.
//
// hashicorp/raft has two ways to treat the log after installing a snapshot, and neither is
// safe. One keeps earlier entries, which may conflict with the snapshot. The other removes
// later entries too, which this server may have acknowledged, and Raft goes on believing
// that it has them.
//
// So only entries that the snapshot covers are removed here, which loses nothing. Later
// ones stay. If they are not the leader's, Raft's consistency check replaces them, and
// transport.receive keeps them from being committed before that.
type alignedLog struct {
	raft.LogStore
	storage *storage
	engine  *engine
}

// alignWithSnapshot removes the entries that the newest snapshot covers, unless the log has
// the snapshot's last entry with the same term. In that case all earlier entries match too
// (Raft's Log Matching property).
func (l alignedLog) alignWithSnapshot() error {
	snapshot, err := l.storage.newestSnapshot()
	if err != nil || snapshot.Index == 0 {
		return err
	}
	var entry raft.Log
	switch err := l.storage.logs.GetLog(snapshot.Index, &entry); {
	case err == nil && entry.Term == snapshot.Term:
		return nil
	case err != nil && !errors.Is(err, raft.ErrLogNotFound):
		return err
	}
	first, errFirst := l.FirstIndex()
	last, errLast := l.LastIndex()
	if err := errors.Join(errFirst, errLast); err != nil {
		return err
	}
	if first <= snapshot.Index {
		if err := l.DeleteRange(first, min(last, snapshot.Index)); err != nil {
			return err
		}
	}
	l.engine.snapshotEnd.Store(&raft.Log{Index: snapshot.Index, Term: snapshot.Term, Type: raft.LogNoop})
	return nil
}

// GetLog returns a placeholder for the snapshot's last entry if the log lacks it. Raft
// looks up that entry's term when a leader sends the following entry a second time. The
// placeholder is never applied, since the snapshot covers it. It is never sent either: an
// append needs the entry before it, which is missing, so Raft sends the snapshot.
func (l alignedLog) GetLog(index uint64, entry *raft.Log) error {
	err := l.LogStore.GetLog(index, entry)
	if snapshotEnd := l.engine.snapshotEnd.Load(); errors.Is(err, raft.ErrLogNotFound) && snapshotEnd != nil && snapshotEnd.Index == index {
		*entry, err = *snapshotEnd, nil
	}
	return err
}

// aligningFSM aligns the log whenever Raft installs a snapshot.
type aligningFSM struct {
	*fsm
	log alignedLog
}

func (f aligningFSM) Restore(source io.ReadCloser) error {
	if err := f.fsm.Restore(source); err != nil {
		return err
	}
	return f.log.engine.retryWrite(f.log.alignWithSnapshot)
}

// monotonicSnapshots refuses a snapshot older than the newest one stored. Installing it
// would take the state back to entries that this server may have compacted.
type monotonicSnapshots struct {
	raft.SnapshotStore
	storage *storage
}

func (s monotonicSnapshots) Create(version raft.SnapshotVersion, index, term uint64, servers raft.Configuration, serversIndex uint64, t raft.Transport) (raft.SnapshotSink, error) {
	newest, err := s.storage.newestSnapshot()
	if err != nil {
		return nil, err
	}
	if index < newest.Index {
		return nil, fmt.Errorf("it ends at entry %d, and this server has one that ends at %d", index, newest.Index)
	}
	return s.SnapshotStore.Create(version, index, term, servers, serversIndex, t)
}

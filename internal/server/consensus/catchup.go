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
	until       time.Time // zero while it is under way
}

// InstallSnapshot keeps the entries after the snapshot for the follower. On a busy
// cluster they would be gone when it asks, and it would be sent the next snapshot.
func (t *transport) InstallSnapshot(id raft.ServerID, target raft.ServerAddress, req *raft.InstallSnapshotRequest, resp *raft.InstallSnapshotResponse, data io.Reader) error {
	sent, began := transfer{term: req.Term, index: req.LastLogIndex}, time.Now()
	t.engine.transfers.Store(id, sent)
	err := t.NetworkTransport.InstallSnapshot(id, target, req, resp, data)
	if sent.until = time.Now(); err == nil && resp.Success {
		sent.until = sent.until.Add(time.Since(began) + catchUpTime)
	}
	t.engine.transfers.Store(id, sent)
	return err
}

// compactable lowers through to the last entry that no transfer needs.
func (e *engine) compactable(through uint64) uint64 {
	for id, value := range e.transfers.Range {
		if sent := value.(transfer); e.leads(sent.term) && (sent.until.IsZero() || time.Now().Before(sent.until)) {
			through = min(through, sent.index-1)
		} else {
			e.transfers.CompareAndDelete(id, sent)
		}
	}
	return through
}

// A splicedLog is a log that goes on from another server's snapshot.
//
// Raft has two ways to do that. One keeps earlier entries that may conflict with
// the snapshot. The other also removes later ones, which may have been
// acknowledged, and goes on believing that it has them.
type splicedLog struct {
	raft.LogStore
	storage *storage
	engine  *engine
}

// splice removes the entries that the newest snapshot covers, unless they lead to it.
func (l splicedLog) splice() error {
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
	if err = errors.Join(errFirst, errLast); err == nil && first <= snapshot.Index {
		err = l.DeleteRange(first, min(last, snapshot.Index))
	}
	if err == nil {
		l.engine.seam.Store(&raft.Log{Index: snapshot.Index, Term: snapshot.Term, Type: raft.LogNoop})
	}
	return err
}

// GetLog stands in for the snapshot's last entry, whose term Raft looks up when a
// leader sends the next one again. The stand-in is never applied, nor sent: that
// would take the entry before it.
func (l splicedLog) GetLog(index uint64, entry *raft.Log) error {
	err := l.LogStore.GetLog(index, entry)
	if seam := l.engine.seam.Load(); errors.Is(err, raft.ErrLogNotFound) && seam != nil && seam.Index == index {
		*entry, err = *seam, nil
	}
	return err
}

// splicingFSM splices the log whenever Raft installs a snapshot.
type splicingFSM struct {
	*fsm
	log splicedLog
}

func (f splicingFSM) Restore(source io.ReadCloser) error {
	if err := f.fsm.Restore(source); err != nil {
		return err
	}
	return f.log.engine.insist(f.log.splice)
}

// risingSnapshots refuses a snapshot that would take this server back to entries
// that it may no longer have.
type risingSnapshots struct {
	raft.SnapshotStore
	storage *storage
}

func (s risingSnapshots) Create(version raft.SnapshotVersion, index, term uint64, servers raft.Configuration, serversIndex uint64, t raft.Transport) (raft.SnapshotSink, error) {
	newest, err := s.storage.newestSnapshot()
	if err != nil {
		return nil, err
	}
	if index < newest.Index {
		return nil, fmt.Errorf("it ends at entry %d, and this server has one that ends at %d", index, newest.Index)
	}
	return s.SnapshotStore.Create(version, index, term, servers, serversIndex, t)
}

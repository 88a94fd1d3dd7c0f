package consensus

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"

	"muster/internal/lib/codec"
	"muster/internal/lib/disk"
	"muster/internal/lib/logging"
	"muster/internal/server/consensus/raftlog"
)

const (
	logDir = "log"
	// keptSnapshots is one because the log does not reach back to the one before.
	keptSnapshots = 1
)

var (
	recordKey  = []byte("MusterRecord")
	appliedKey = []byte("MusterApplied")
	termKey    = []byte("CurrentTerm") // Raft's own
)

// storage is everything that Raft keeps.
type storage struct {
	dir       string // empty if it is in memory
	logs      *monitoredLog
	stable    raft.StableStore
	snapshots raft.SnapshotStore
	sizeFrom  func(index uint64) int64 // the log's bytes from an entry on
	close     func() error
}

func openStorage(dir string, log *slog.Logger) (*storage, record, error) {
	if err := finishReplacement(dir); err != nil {
		return nil, record{}, err
	}
	s, err := openStores(dir, log)
	if err != nil {
		return nil, record{}, fmt.Errorf("open the Raft log in %s: %w", dir, err)
	}
	rec, err := s.loadRecord()
	if err == nil {
		err = s.verify()
	}
	if err != nil {
		return nil, rec, errors.Join(fmt.Errorf("open the Raft log in %s: %w", dir, err), s.close())
	}
	return s, rec, nil
}

func openStores(dir string, log *slog.Logger) (*storage, error) {
	if dir == "" {
		memory := newMemoryLog()
		return &storage{
			logs: newMonitoredLog(memory, log), stable: memory, snapshots: newMemorySnapshots(),
			sizeFrom: memory.sizeFrom, close: func() error { return nil },
		}, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Join(dir, "raft.db")); err == nil {
		return nil, errors.New("raft.db is not a log that Muster reads: move it away, and bring its data over in a snapshot")
	}
	snapshots, err := raft.NewFileSnapshotStoreWithLogger(dir, keptSnapshots, logging.HCLog(log))
	if err != nil {
		return nil, err
	}
	if err := removeUnfinishedSnapshots(dir); err != nil {
		return nil, err
	}
	db, err := raftlog.Open(filepath.Join(dir, logDir))
	if err != nil {
		return nil, withDamageAdvice(err)
	}
	if dropped := db.Dropped(); dropped > 0 {
		log.Warn("dropped the last write to the Raft log, which was not whole; a crash or a failing disk can cause that", "bytes", dropped)
	}
	if err := disk.SyncDir(filepath.Dir(dir)); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &storage{
		dir: dir, logs: newMonitoredLog(db, log), stable: db, snapshots: cleanupSnapshotStore{snapshots, dir}, sizeFrom: db.SizeFrom, close: db.Close,
	}, nil
}

// loadRecord returns the record, after making one if the log is new.
func (s *storage) loadRecord() (rec record, err error) {
	data, err := s.stable.Get(recordKey)
	if err != nil && err.Error() != "not found" { // raft.InmemStore has no error value for a missing key
		return rec, err
	}
	if data != nil {
		err = codec.UnmarshalStrict(data, &rec)
		return rec, err
	}
	if used, err := raft.HasExistingState(s.logs, s.stable, s.snapshots); err != nil {
		return rec, err
	} else if used {
		return rec, fmt.Errorf("the log is missing, though other Raft data is there: %s", damageAdvice)
	}
	rec.DiskID = shortID()
	return rec, s.saveRecord(rec)
}

func (s *storage) saveRecord(rec record) error {
	data, err := codec.Marshal(rec)
	if err != nil {
		return err
	}
	return s.stable.Set(recordKey, data)
}

// verify checks that there is no gap between the snapshot and the log. Raft would panic on
// one.
func (s *storage) verify() error {
	snapshot, errSnapshot := s.newestSnapshot()
	first, errLog := s.logs.FirstIndex()
	if err := errors.Join(errSnapshot, errLog); err != nil || first <= snapshot.Index+1 {
		return err
	}
	return fmt.Errorf("the snapshot with entry %d is missing: %s", first-1, damageAdvice)
}

// newestSnapshot returns the zero value if there is none.
func (s *storage) newestSnapshot() (raft.SnapshotMeta, error) {
	all, err := s.snapshots.List()
	if err != nil || len(all) == 0 {
		return raft.SnapshotMeta{}, err
	}
	return *all[0], nil
}

// end returns the last index in the log or its snapshot.
func (s *storage) end() (uint64, error) {
	snapshot, errSnapshot := s.newestSnapshot()
	last, errLog := s.logs.LastIndex()
	return max(snapshot.Index, last), errors.Join(errSnapshot, errLog)
}

// seed appends entries of one term while Raft is not running. After a crash
// either all are there or none is.
func (s *storage) seed(term, firstIndex uint64, entries ...*raft.Log) error {
	if err := s.stable.SetUint64(termKey, term); err != nil {
		return err
	}
	for i, entry := range entries {
		entry.Term, entry.Index = term, firstIndex+uint64(i)
	}
	return s.logs.StoreLogs(entries)
}

func configurationEntry(servers ...raft.Server) *raft.Log {
	return &raft.Log{Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(raft.Configuration{Servers: servers})}
}

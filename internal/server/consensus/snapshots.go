package consensus

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"

	"muster/internal/lib/disk"
)

const (
	snapshotDir = "snapshots"
	// unfinishedSuffix is how Raft names a snapshot until it is whole.
	unfinishedSuffix = ".tmp"
)

// removeUnfinishedSnapshots frees what a server that was killed while saving one
// left behind, which Raft skips and never removes.
func removeUnfinishedSnapshots(dir string) error {
	dir = filepath.Join(dir, snapshotDir)
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == unfinishedSuffix {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// cleanupSnapshotStore frees the space of a snapshot that could not be written. Raft leaves
// such a file in place and open.
type cleanupSnapshotStore struct {
	raft.SnapshotStore
	dir string
}

func (s cleanupSnapshotStore) Create(version raft.SnapshotVersion, index, term uint64, servers raft.Configuration, serversIndex uint64, t raft.Transport) (raft.SnapshotSink, error) {
	sink, err := s.SnapshotStore.Create(version, index, term, servers, serversIndex, t)
	if err != nil {
		unfinished, _ := filepath.Glob(filepath.Join(s.dir, snapshotDir, fmt.Sprintf("%d-%d-*%s", term, index, unfinishedSuffix)))
		for _, path := range unfinished {
			err = errors.Join(err, os.RemoveAll(path))
		}
		return nil, err
	}
	return cleanupSink{sink, filepath.Join(s.dir, snapshotDir, sink.ID()+unfinishedSuffix)}, nil
}

type cleanupSink struct {
	raft.SnapshotSink
	path string
}

// Close first syncs the snapshot's directory, which Raft does not. Raft goes on to remove
// the only other snapshot, so a power failure could otherwise leave none. On a second call
// the directory has been renamed, which is no error.
func (s cleanupSink) Close() error {
	if err := disk.SyncDir(s.path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return errors.Join(err, s.Cancel())
	}
	return s.removeAfter(s.SnapshotSink.Close())
}

func (s cleanupSink) Cancel() error { return s.removeAfter(s.SnapshotSink.Cancel()) }

func (s cleanupSink) removeAfter(err error) error {
	if err == nil {
		return nil
	}
	_ = os.Truncate(filepath.Join(s.path, "state.bin"), 0) // removing an open file frees nothing
	return errors.Join(err, os.RemoveAll(s.path))
}

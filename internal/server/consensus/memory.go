package consensus

import (
	"io"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"
)

// memoryLog is the log of a server with no data directory. It counts bytes as raftlog does.
type memoryLog struct {
	*raft.InmemStore

	mu      sync.Mutex
	written int64
	before  map[uint64]int64 // by index, what written was at that entry
}

func newMemoryLog() *memoryLog {
	return &memoryLog{InmemStore: raft.NewInmemStore(), before: map[uint64]int64{}}
}

func (l *memoryLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l *memoryLog) StoreLogs(entries []*raft.Log) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, entry := range entries {
		l.before[entry.Index] = l.written
		l.written += int64(len(entry.Data))
	}
	return l.InmemStore.StoreLogs(entries)
}

func (l *memoryLog) DeleteRange(from, to uint64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for index := from; index <= to; index++ {
		delete(l.before, index)
	}
	return l.InmemStore.DeleteRange(from, to)
}

func (l *memoryLog) sizeFrom(index uint64) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	first, _ := l.FirstIndex() // never fails
	if before, held := l.before[max(index, first)]; held {
		return l.written - before
	}
	return 0
}

// memorySnapshots holds the snapshot of a server with no data directory. Raft's store shows one
// from the moment that it is begun, so each is written to a store of its own, and shown once whole.
type memorySnapshots struct {
	whole atomic.Pointer[raft.InmemSnapshotStore]
}

func newMemorySnapshots() *memorySnapshots {
	s := &memorySnapshots{}
	s.whole.Store(raft.NewInmemSnapshotStore())
	return s
}

func (s *memorySnapshots) List() ([]*raft.SnapshotMeta, error) { return s.whole.Load().List() }

func (s *memorySnapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	return s.whole.Load().Open(id)
}

func (s *memorySnapshots) Create(version raft.SnapshotVersion, index, term uint64, servers raft.Configuration, serversIndex uint64, t raft.Transport) (raft.SnapshotSink, error) {
	next := raft.NewInmemSnapshotStore()
	sink, err := next.Create(version, index, term, servers, serversIndex, t)
	return memorySink{sink, func() { s.whole.Store(next) }}, err
}

type memorySink struct {
	raft.SnapshotSink
	show func()
}

func (s memorySink) Close() error {
	s.show()
	return s.SnapshotSink.Close()
}

package consensus

import (
	"sync"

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

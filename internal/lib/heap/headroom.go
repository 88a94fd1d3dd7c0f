package heap

import (
	"os"
	"runtime"
	"runtime/debug"
	"sync"
)

const (
	// minHeadroom is the least that the heap may grow between two collections. Go allows as
	// much as is live, which for a small heap means collecting many times a second.
	minHeadroom = 16 << 20
	// smallestHeap is the size below which Go itself treats all heaps alike.
	smallestHeap = 4 << 20
	// percentStep rounds GOGC, since each change to it stops the program for a moment.
	percentStep = 25
)

// collector owns the process's GOGC.
var collector struct {
	sync.Mutex
	percent int // while it is not paused
	pauses  int
}

// percentFor returns the GOGC that leaves a heap about minHeadroom, or Go's default if that
// leaves more.
func percentFor(live int64) int {
	percent := int(100 * minHeadroom / max(live, smallestHeap))
	return max(100, percent/percentStep*percentStep)
}

// keepHeadroom sets GOGC now and after each collection, unless the operator has chosen it.
var keepHeadroom = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		adjustHeadroom(struct{}{})
	}
})

func adjustHeadroom(struct{}) {
	collector.Lock()
	defer collector.Unlock()
	if percent := percentFor(live()); percent != collector.percent && collector.pauses == 0 {
		collector.percent = percent
		debug.SetGCPercent(percent)
	}
	// Nothing refers to this pointer, so the next collection runs its cleanup.
	runtime.AddCleanup(new(*byte), adjustHeadroom, struct{}{})
}

// WithoutCollections runs work that keeps nearly all it allocates, so that collections would
// find little to free. One still runs if the process nears its memory limit.
func WithoutCollections(work func() error) error {
	pauseCollections()
	defer resumeCollections()
	return work()
}

func pauseCollections() {
	collector.Lock()
	defer collector.Unlock()
	collector.pauses++
	if collector.pauses == 1 {
		debug.SetMemoryLimit(Limit())
		collector.percent = debug.SetGCPercent(-1)
	}
}

func resumeCollections() {
	collector.Lock()
	defer collector.Unlock()
	collector.pauses--
	if collector.pauses == 0 {
		debug.SetGCPercent(collector.percent)
	}
}

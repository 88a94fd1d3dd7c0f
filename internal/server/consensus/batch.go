package consensus

import (
	"runtime"
	"sync/atomic"
	"time"

	"muster/internal/lib/pace"
)

const (
	queueLength = 1024
	// fullEntry is the size in bytes past which an entry takes no more proposals.
	fullEntry = 256 << 10
	// manyWriters is the fewest proposals at once for which an entry is worth delaying.
	manyWriters = 8
	// maxBatchDelay bounds that delay.
	maxBatchDelay = 5 * time.Millisecond
)

// A batcher queues proposals, and groups them into entries.
//
// An entry costs every server a sync and a call, whatever it holds. Busy writers send their
// next write as soon as the last is answered, and so just miss the entry that starts at that
// moment: they split into two groups that take turns. To keep them in one, an entry waits
// for the writers that the entry before it answered.
type batcher struct {
	queue chan *proposal

	awaited atomic.Int64  // the length of the queue that ends the wait
	arrived chan struct{} // signalled when it is reached
}

func newBatcher() *batcher {
	return &batcher{queue: make(chan *proposal, queueLength), arrived: make(chan struct{}, 1)}
}

// noteQueued must follow each send on the queue.
func (b *batcher) noteQueued() {
	if int64(len(b.queue)) >= b.awaited.Load() {
		pace.Nudge(b.arrived)
	}
}

// awaitWriters waits until most of this many writers have a proposal in the queue. They may
// never come back, so it waits no longer than missing an entry would have cost them.
func (b *batcher) awaitWriters(writers int, entryTime time.Duration) {
	if writers < manyWriters {
		return
	}
	awaited := min(writers*9/10, queueLength)
	b.awaited.Store(int64(awaited))
	timeout := time.NewTimer(min(entryTime, maxBatchDelay))
	defer timeout.Stop()
	for len(b.queue) < awaited {
		select {
		case <-b.arrived:
		case <-timeout.C:
			return
		}
	}
}

// collect returns first and the queued proposals that fit in an entry with it.
func (b *batcher) collect(first *proposal) (batch []*proposal, full bool) {
	// Let goroutines that are about to propose join. Unlike a timer, this does not delay a lone proposal.
	runtime.Gosched()
	batch = append(make([]*proposal, 0, 1+len(b.queue)), first)
	size := len(first.Arg)
	for size < fullEntry && len(batch) < queueLength {
		select {
		case next := <-b.queue:
			batch = append(batch, next)
			size += len(next.Arg)
		default:
			return batch, false
		}
	}
	return batch, true
}

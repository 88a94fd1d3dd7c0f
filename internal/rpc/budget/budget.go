// Package budget bounds the memory that requests and answers take while they are
// read, built and sent. The HTTP server and the RPC server both use it.
//
// Large things take a Share of a Budget, and wait when it is used up. Small things count
// against a Quota, which refuses at once. A Transfer tells a Budget which holders are
// waiting for a peer that has stalled, so that one such peer cannot block everyone. A
// Turn carries an HTTP request's share to the code that fetches and encodes its answer.
package budget

import (
	"container/list"
	"context"
	"sync"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"

	"muster/internal/model"
)

// Small is the size in bytes up to which a request or an answer needs no share of a
// Budget, so that session renewals and ordinary traffic pass those that wait.
const Small = 64 << 10

// stallCheck is how often a Budget with callers waiting looks for stalled peers.
const stallCheck = 250 * time.Millisecond

// A Budget shares out bytes of memory in order of arrival.
//
// It grants a share of any size whenever less than its capacity is used. So even a share
// larger than the capacity is granted in time, and Take exceeds the capacity by at most
// one share. While callers wait, it disconnects holders whose peers have stalled.
type Budget struct {
	what     string
	capacity int64
	timeout  time.Duration

	mu       sync.Mutex
	used     int64
	shares   map[*Share]struct{}
	pinned   map[span]int // how many shares stand for each span
	waiting  list.List    // of *Share
	checking bool         // a look for stalled peers is due
}

// A Share is part of a Budget.
type Share struct {
	budget  *Budget
	size    int64
	peer    *Transfer
	data    span // zero unless it is pinned
	granted chan struct{}
}

// A span identifies bytes in memory.
type span struct {
	start  *byte
	length int
}

// New returns a Budget for what, such as "large answers". A caller waits for
// a share up to timeout, which may be zero.
func New(what string, capacity int64, timeout time.Duration) *Budget {
	return &Budget{what: what, capacity: capacity, timeout: timeout, shares: map[*Share]struct{}{}, pinned: map[span]int{}}
}

// Take waits for a share, and fails with model.ErrRateLimited after the timeout.
// If the share will be held while reading from or writing to a peer, pass that Transfer.
// Otherwise pass nil.
func (b *Budget) Take(ctx context.Context, size int64, peer *Transfer) (*Share, error) {
	share := &Share{budget: b, size: size, peer: peer}
	b.mu.Lock()
	if b.used < b.capacity {
		b.add(share)
		b.mu.Unlock()
		return share, nil
	}
	share.granted = make(chan struct{})
	place := b.waiting.PushBack(share)
	if !b.checking {
		b.dropStalled()
	}
	b.mu.Unlock()

	select {
	case <-share.granted:
	case <-time.After(b.timeout):
	case <-ctx.Done():
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, granted := b.shares[share]; granted { // perhaps just as the wait ended
		return share, nil
	}
	b.waiting.Remove(place)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	countRefusal()
	return nil, model.ErrRateLimited.Errorf("rate limit exceeded, try again later: %d MiB of %s are in flight, and the limit is %d MiB",
		b.used>>20, b.what, b.capacity>>20)
}

// Pin returns a share for data that exists already, so it never waits. Callers that
// pin the same data count once.
func (b *Budget) Pin(data []byte, peer *Transfer) *Share {
	share := &Share{budget: b, size: int64(len(data)), peer: peer, data: span{&data[0], len(data)}}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.add(share)
	return share
}

func (b *Budget) add(share *Share) {
	b.shares[share] = struct{}{}
	if share.data.start != nil {
		b.pinned[share.data]++
		if b.pinned[share.data] > 1 {
			return
		}
	}
	b.used += share.size
}

// Size returns the bytes of a share. Only its holder may call it.
func (s *Share) Size() int64 { return s.size }

// Grow adds to a share that Take gave, without waiting.
func (s *Share) Grow(size int64) {
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	s.size += size
	s.budget.used += size
}

// Release gives the share back. Call it once. It does nothing to a nil Share.
func (s *Share) Release() {
	if s == nil {
		return
	}
	b := s.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.shares, s)
	if b.pinned[s.data] > 1 {
		b.pinned[s.data]-- // another share still holds the same bytes
		return
	}
	delete(b.pinned, s.data)
	b.used -= s.size
	for b.used < b.capacity && b.waiting.Len() > 0 {
		next := b.waiting.Remove(b.waiting.Front()).(*Share)
		b.add(next)
		close(next.granted)
	}
}

// dropStalled disconnects stalled holders, and repeats every stallCheck while callers
// wait. Hold b.mu. Release takes it too, so Drop is never called for a released share,
// whose connection may be serving another request by then.
func (b *Budget) dropStalled() {
	b.checking = b.waiting.Len() > 0
	if !b.checking {
		return
	}
	for share := range b.shares {
		if share.peer != nil && share.peer.stalled() {
			share.peer.Drop()
		}
	}
	time.AfterFunc(stallCheck, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.dropStalled()
	})
}

func countRefusal() { metrics.IncrCounter([]string{"memory", "limit_exceeded"}, 1) }

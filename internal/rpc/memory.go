package rpc

import (
	"context"
	"sync"

	"muster/internal/lib/codec"
	"muster/internal/model"
	"muster/internal/rpc/budget"
)

const (
	// callSize is about what an open call takes beside its request, mostly as stack.
	callSize = 8 << 10
	// parkedSize is about what it takes while it is parked, and has no stack.
	parkedSize = 2 << 10
	// maxLightCalls is how many calls of one connection count as parkedSize. The rest keep
	// callSize: once woken, each has a stack for as long as its peer does not read.
	maxLightCalls = 64
	// requestsCapacity is the most bytes of large requests that a server holds.
	requestsCapacity = 64 << 20
)

type budgets struct {
	open     budget.Open
	requests *budget.Budget
	replies  budget.Answers
}

// memory is shared by every connection, as the memory of the process is.
var memory = sync.OnceValue(func() *budgets {
	return &budgets{
		open: budget.NewOpen(),
		// No timeout, so a request is refused at once. One that waited for memory would
		// hold up the small ones behind it on its connection.
		requests: budget.New("large requests to this server", requestsCapacity, 0),
		replies:  budget.NewAnswers(),
	}
})

// A reservation is the memory that one call holds on a server: a share if its request
// is large, and otherwise part of a quota.
type reservation struct {
	share *budget.Share
	quota *budget.Quota
	size  int64
}

// reserve sets aside the memory that a request will take once decoded, which can be many
// times its encoded size. That must be bounded here, because a request is decoded before
// its token is checked.
//
// The share is the one under which the frame was read, or nil. Reserve keeps it if it is
// about large enough, and otherwise releases it.
func reserve(request frame, blocking bool, share *budget.Share) (reservation, error) {
	weight := int64(len(request.head)) + codec.Weight(request.body)
	// A blocking query never counts as large, or it would hold the budget of large writes for minutes.
	large := weight > budget.Small && !blocking
	if large && share != nil && weight <= 2*int64(len(request.head)+len(request.body)) {
		return reservation{share: share}, nil
	}
	share.Release()
	if weight > maxRequestWeight {
		return reservation{}, model.ErrTooLarge.Errorf(
			"RPC message too large: it has so many items that it would take %d MiB of memory, and the limit is %d MiB", weight>>20, maxRequestWeight>>20)
	}
	if !large {
		held := reservation{quota: memory().open.For(blocking), size: callSize + weight}
		return held, held.quota.Take(held.size)
	}
	share, err := memory().requests.Take(context.Background(), weight, nil)
	return reservation{share: share}, err
}

// shrinkToParked gives back the memory of a blocking query's stack. Call it once.
func (r *reservation) shrinkToParked() {
	r.quota.Release(callSize - parkedSize)
	r.size -= callSize - parkedSize
}

func (r *reservation) release() {
	r.share.Release()
	if r.quota != nil {
		r.quota.Release(r.size)
	}
}

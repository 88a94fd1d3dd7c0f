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
		// A request that waited would hold up the small ones behind it on its connection.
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

// reserve counts a request by what decoding will make of it, since that comes before
// its token is looked at. It takes over the share, which may be nil.
func reserve(request frame, blocking bool, share *budget.Share) (reservation, error) {
	weight := int64(len(request.head)) + codec.Weight(request.body)
	large := weight > budget.Small && !blocking // a blocking query must not keep writers out for minutes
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

func (r reservation) release() {
	r.share.Release()
	if r.quota != nil {
		r.quota.Release(r.size)
	}
}

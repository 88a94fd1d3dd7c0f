package budget

import (
	"sync/atomic"

	"muster/internal/lib/heap"
	"muster/internal/model"
)

// A Quota bounds the memory of many small things, and refuses at once past that.
type Quota struct {
	what     string
	capacity int64
	used     atomic.Int64
}

// NewQuota returns a Quota for what, such as "open requests".
func NewQuota(what string, capacity int64) *Quota { return &Quota{what: what, capacity: capacity} }

// Take counts size bytes, or fails with model.ErrRateLimited.
func (q *Quota) Take(size int64) error {
	if q.used.Add(size) > q.capacity {
		q.used.Add(-size)
		countRefusal()
		return model.ErrRateLimited.Errorf("rate limit exceeded, try again later: %s take all of the %d MiB that this agent has for them",
			q.what, q.capacity>>20)
	}
	return nil
}

// Release undoes a Take that succeeded.
func (q *Quota) Release(size int64) { q.used.Add(-size) }

// Open bounds the requests that are being served. Blocking queries have a quota of
// their own, since they stay for minutes and would crowd out the others.
type Open struct{ Blocking, Other *Quota }

// NewOpen returns quotas that grow with the memory of the process.
func NewOpen() Open {
	return Open{
		Blocking: NewQuota("blocking queries", heap.Limit()/3),
		Other:    NewQuota("open requests", heap.Limit()/8),
	}
}

// For returns the quota of a request.
func (o Open) For(blocking bool) *Quota {
	if blocking {
		return o.Blocking
	}
	return o.Other
}

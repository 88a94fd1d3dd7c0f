package view

import (
	"container/list"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"muster/internal/lib/codec"
	"muster/internal/model"
	"muster/internal/rpc"
)

// staleReuse is how long one reply serves stale reads of a result that is being
// watched. After that they ask again, so they notice a server that has gone silent.
const staleReuse = 100 * time.Millisecond

// aloneAfterMiss is how many round trips of an entry stay out of batches after one did not
// confirm its copy. A result that changes often would otherwise cost two for each read.
const aloneAfterMiss = 16

// An entry is the agent's copy of one read's result for one token.
type entry struct {
	cache   *Cache
	key     key
	source  source
	used    atomic.Int64 // the sweep at which it was last read
	watched atomic.Bool  // it has been admitted for watching

	// Guarded by the cache's mutex, which is taken before the entry's.
	class class
	place *list.Element

	mu        sync.Mutex
	held      reading   // its memo is nil while there is no result
	fetched   time.Time // when a server last replied
	confirmed time.Time // when the result was last known to be current
	discards  int       // how many copies have been discarded
	changed   chan struct{}

	fetching bool         // a round trip is under way
	queued   *sharedFetch // the next one, which has not begun
	alone    int          // see aloneAfterMiss

	subscription *subscription
	cached       bool // the subscription stays when its watchers have gone
	brief        bool // see Options.Brief
	watchers     int
	evicted      bool
}

// A reading is a Result without its type. Readings of one result share a memo, so
// comparing memos tells whether the result has changed.
type reading struct {
	value any
	meta  rpc.Meta
	memo  *memo
	hit   bool
	age   time.Duration

	unconfirmed bool // see rpc.Reply
}

// current returns a result as fresh as opts demand.
func (e *entry) current(ctx context.Context, opts Options) (reading, error) {
	if opts.Cached {
		return e.currentCached(ctx, opts)
	}
	if opts.Mode == rpc.Stale {
		if r, ok := e.justFetched(); ok {
			return r, nil
		}
	}
	return e.refresh(ctx, opts.Mode)
}

// justFetched returns the copy if it is subscribed and at most staleReuse old.
func (e *entry) justFetched() (reading, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.subscription == nil || !e.subscription.live {
		return reading{}, false
	}
	now := time.Now()
	r, age := e.held, now.Sub(e.fetched)
	r.hit = true
	r.meta.LastContact += age
	return r, r.usableAt(now) && age < staleReuse
}

// usableAt reports whether there is a result and its token has not expired. The agent
// checks this itself, so that a token also expires during an outage.
func (r reading) usableAt(now time.Time) bool {
	return r.memo != nil && (r.meta.Expires.IsZero() || now.Before(r.meta.Expires))
}

// A baseline is what an entry held when a round trip began.
type baseline struct {
	reading
	discards int
	alone    bool
}

func (e *entry) baseline() baseline {
	e.mu.Lock()
	defer e.mu.Unlock()
	return baseline{e.held, e.discards, e.alone > 0}
}

// fetch asks the servers for anything newer than the copy, and stores the answer.
// The caller sets the request's Mode, and Wait and Contact if it should block.
func (e *entry) fetch(ctx context.Context, request rpc.Request) (reading, error) {
	if ctx.Err() != nil {
		return reading{}, context.Cause(ctx)
	}
	base := e.baseline()
	request.Datacenter, request.Token = e.key.datacenter, e.key.token
	request.Have, request.Body = base.meta.Version, e.source.body()
	request.ExpectUnchanged = base.memo != nil && !base.alone && !e.source.isAction()
	next, err := e.cache.roundTrip(ctx, e.source, request, base.reading)
	return e.record(base, next, err)
}

// roundTrip sends a request and returns the whole result. If the reply is "unchanged"
// or a delta, the rest comes from base.
func (c *Cache) roundTrip(ctx context.Context, s source, request rpc.Request, base reading) (reading, error) {
	reply, err := c.router.Do(ctx, s.info(), request)
	if err != nil {
		return reading{}, err
	}
	next := reading{value: base.value, memo: base.memo, meta: reply.Meta, unconfirmed: reply.Unconfirmed}
	if reply.Unchanged || reply.Delta {
		next.meta.Filtered = next.meta.Filtered || base.meta.Filtered
	}
	if reply.Unchanged && base.memo != nil {
		return next, nil
	}
	if next.value, err = s.value(reply, base.value); err != nil {
		return reading{}, err
	}
	raw, _ := reply.Body.(codec.Raw)
	next.memo = &memo{cache: c, encoded: int64(len(raw)), measured: int64(len(raw))}
	if reply.Delta && base.memo != nil {
		next.memo.addDeltaTo(base.memo, next.value)
	}
	next.memo.grow(next.memo.encoded)
	return next, nil
}

// record stores the outcome of a round trip, and returns what its reader gets.
func (e *entry) record(base baseline, next reading, err error) (reading, error) {
	if err == nil {
		return e.install(base, next), nil
	}
	if refused(err) {
		e.discard(err)
	}
	return reading{}, err
}

// refused reports whether an error is the servers' answer to the request, such as
// that its token, query or datacenter is gone. Any other error is an outage.
func refused(err error) bool {
	switch model.KindOf(err) {
	case model.ErrDenied, model.ErrNotFound, model.ErrNoDatacenter, model.ErrInvalid, model.ErrTooLarge, model.ErrUnsupported:
		return true
	}
	return false
}

// install makes next the copy, and returns the newest result.
//
// The subscription and a reader can have round trips under way together, and replies
// can arrive in either order. If the other one was refused since base, next is not
// stored, or a deleted token's copy would come back. If the other brought a newer
// result, that one stays, so the copy never goes back in time.
func (e *entry) install(base baseline, next reading) reading {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.alone = max(e.alone-1, 0)
	if next.unconfirmed {
		e.alone = aloneAfterMiss
	}
	if e.discards != base.discards {
		return next
	}
	if e.held.memo != nil && e.held.meta.Version != base.meta.Version {
		held, got := e.held.meta.Version, next.meta.Version
		if got.AsOf < held.AsOf {
			return e.held
		}
		if got.History == held.History && got.Rights == held.Rights && got.Index == held.Index {
			next.value, next.memo = e.held.value, e.held.memo // keep what was derived from it
		}
	}
	if next.memo != e.held.memo {
		e.wakeWatchers()
	}
	e.held = next
	e.fetched = time.Now()
	e.confirmed = e.fetched
	return next
}

// discard ends the copy and its subscription, whose watchers get the refusal.
func (e *entry) discard(refusal error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.held, e.cached = reading{}, false
	e.discards++
	if e.subscription != nil {
		e.subscription.refusal = refusal
		e.unsubscribe()
	}
	e.wakeWatchers()
}

// nextChange returns a channel that the next wakeWatchers closes. Hold e.mu.
func (e *entry) nextChange() <-chan struct{} {
	if e.changed == nil {
		e.changed = make(chan struct{})
	}
	return e.changed
}

// wakeWatchers tells them that the result has changed or the subscription has failed. Hold e.mu.
func (e *entry) wakeWatchers() {
	if e.changed != nil {
		close(e.changed)
		e.changed = nil
	}
}

// evict marks an entry that has left the cache. Its subscription lasts while it has watchers.
func (e *entry) evict() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.evicted = true
	if e.watchers == 0 {
		e.unsubscribe()
	}
}

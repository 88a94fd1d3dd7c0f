package view

import (
	"context"
	"time"

	"muster/internal/rpc"
	"muster/internal/rpc/budget"
)

// await blocks until the result is one that done accepts, or opts.Wait has passed.
//
// A result that the subscription brings is later than last, which was as fresh as
// the reader demanded, so it keeps the same promise.
func (e *entry) await(ctx context.Context, opts Options, last reading, done func(reading) bool) (reading, error) {
	// A watcher keeps the copy beyond the cache's bounds. Further watchers add nothing.
	if !e.watched.Load() {
		if err := budget.AdmitWatch(ctx, budget.SizeOf(last.value), true); err != nil {
			return reading{}, err
		}
		e.watched.Store(true)
	}
	e.mu.Lock()
	e.watchers++
	e.follow()
	s := e.following
	failures := s.failures
	e.mu.Unlock()
	defer e.release()

	timeout := time.NewTimer(opts.Wait)
	defer timeout.Stop()
	for expired := false; ; {
		e.mu.Lock()
		held, changed, err := e.held, e.next(), s.refusal
		if err == nil && s.failures > failures && !opts.Cached {
			err = s.err
		}
		e.mu.Unlock()
		switch {
		case err != nil:
			return reading{}, err
		case held.memo == nil:
			return e.refresh(ctx, opts.Mode) // the request was refused a moment ago; this says why
		case expired && (opts.Cached || opts.Mode == rpc.Stale):
			opts.Revalidate = false
			return e.current(ctx, opts) // for its true age, which may be too great by now
		case expired || held.memo != last.memo && done(held):
			held.hit = last.hit
			return held, nil
		}
		last.memo = held.memo
		select {
		case <-changed:
		case <-timeout.C:
			expired = true
		case <-ctx.Done():
			return reading{}, context.Cause(ctx)
		}
	}
}

// release lets a subscription linger after its last watcher, who usually comes back at once.
func (e *entry) release() {
	e.used.Store(e.cache.sweeps.Load())
	e.mu.Lock()
	defer e.mu.Unlock()
	e.watchers--
	if e.watchers == 0 && e.evicted {
		e.unfollow()
	}
}

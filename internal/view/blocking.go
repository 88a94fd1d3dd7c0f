package view

import (
	"context"
	"time"

	"muster/internal/rpc"
	"muster/internal/rpc/budget"
)

// await blocks until the result is one that done accepts, or opts.Wait has passed.
//
// The caller has just read last in the consistency mode that it asked for. Whatever the
// subscription brings afterwards is newer still, so it is fresh enough for that mode too.
func (e *entry) await(ctx context.Context, opts Options, last reading, done func(reading) bool) (reading, error) {
	// The copy of a watched entry stays in memory whatever the cache's limits, so there
	// must be room for it. Only the first watcher is checked, since later ones share it.
	if !e.watched.Load() {
		if err := budget.AdmitWatch(ctx, budget.SizeOf(last.value), true); err != nil {
			return reading{}, err
		}
		e.watched.Store(true)
	}
	e.mu.Lock()
	e.watchers++
	e.subscribe()
	s := e.subscription
	failures := s.failures
	e.mu.Unlock()
	defer e.removeWatcher()

	timeout := time.NewTimer(opts.Wait)
	defer timeout.Stop()
	expired := false
	for {
		e.mu.Lock()
		held, changed, err := e.held, e.nextChange(), s.refusal
		if err == nil && s.failures > failures && !opts.Cached {
			err = s.err // an outage began during this wait, and only a cached read outlasts one
		}
		e.mu.Unlock()
		switch {
		case err != nil:
			return reading{}, err
		case held.memo == nil:
			// A refusal discarded the copy before this subscription began. Ask again to get the error.
			return e.refresh(ctx, opts.Mode)
		case expired && (opts.Cached || opts.Mode == rpc.Stale):
			// The copy may have aged during the wait, so check it as a new read would.
			opts.Revalidate = false
			return e.current(ctx, opts)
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

// removeWatcher leaves the subscription running unless the entry was evicted, since a
// watcher usually comes back at once. A sweep ends it after lingerTime.
func (e *entry) removeWatcher() {
	e.used.Store(e.cache.sweeps.Load())
	e.mu.Lock()
	defer e.mu.Unlock()
	e.watchers--
	if e.watchers == 0 && e.evicted {
		e.unsubscribe()
	}
}

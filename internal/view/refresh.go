package view

import (
	"context"

	"muster/internal/rpc"
	"muster/internal/rpc/budget"
)

// A sharedFetch is one round trip that several readers wait for.
//
// A reader never joins a round trip that is already under way. The server may have
// answered that one before a write which the reader has since seen acknowledged. So
// late readers queue for the next one, which starts when the present one ends.
type sharedFetch struct {
	mode   rpc.Mode
	done   chan struct{}
	result reading
	err    error
}

// refresh returns the result of a round trip that begins after this call.
func (e *entry) refresh(ctx context.Context, mode rpc.Mode) (reading, error) {
	e.mu.Lock()
	if !e.fetching {
		e.fetching = true
		e.mu.Unlock()
		// Nobody else waits for this result, so the fetch can use this reader's context.
		result, err := e.fetch(ctx, rpc.Request{Mode: mode})
		if next := e.takeQueued(); next != nil {
			go e.fetchQueued(next)
		}
		return result, err
	}
	if e.queued == nil {
		e.queued = &sharedFetch{done: make(chan struct{})}
	}
	f := e.queued
	// Consistent satisfies Default too. Stale is never mixed in, since it has entries of its own.
	f.mode = max(f.mode, mode)
	e.mu.Unlock()

	budget.EndTurn(ctx) // the round trip under way may be waiting for this reader's memory
	select {
	case <-f.done:
		return f.result, f.err
	case <-ctx.Done():
		return reading{}, context.Cause(ctx)
	}
}

// takeQueued closes the queued fetch to newcomers and returns it, or nil if there is none.
func (e *entry) takeQueued() *sharedFetch {
	e.mu.Lock()
	defer e.mu.Unlock()
	f := e.queued
	e.queued = nil
	e.fetching = f != nil
	return f
}

// fetchQueued runs shared fetches until none is queued. It uses the cache's context,
// so that one reader who hangs up does not fail the others.
func (e *entry) fetchQueued(f *sharedFetch) {
	for ; f != nil; f = e.takeQueued() {
		f.result, f.err = e.fetch(e.cache.ctx, rpc.Request{Mode: f.mode})
		close(f.done)
	}
}

package view

import (
	"context"

	"muster/internal/rpc"
	"muster/internal/rpc/budget"
)

// A sharedFetch is one round trip, shared by the readers that arrived before it began.
// Joining one that is already under way could miss a write that the reader knows of.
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
		// Nobody shares this one, so it can run here and end with its reader.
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
	f.mode = max(f.mode, mode) // stale readers have entries of their own
	e.mu.Unlock()

	budget.EndTurn(ctx) // the round trip that is under way may be waiting for it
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
	e.queued, e.fetching = nil, f != nil
	return f
}

// fetchQueued runs shared fetches until none is queued.
func (e *entry) fetchQueued(f *sharedFetch) {
	for ; f != nil; f = e.takeQueued() {
		f.result, f.err = e.fetch(e.cache.ctx, rpc.Request{Mode: f.mode})
		close(f.done)
	}
}

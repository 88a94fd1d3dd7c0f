package local

import (
	"context"
	"errors"
	"sync"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/model"
)

const (
	// syncWait is the longest that an API call waits for the catalog.
	syncWait = time.Second

	firstRetry = 100 * time.Millisecond
	lastRetry  = 5 * time.Second
	// refusedRetry is how often refused registrations are offered again, as a
	// policy may have changed.
	refusedRetry = 15 * time.Second
)

// A key names a service or a check.
type key struct {
	kind string
	id   string
}

func serviceKey(id string) key { return key{"service", id} }
func checkKey(id string) key   { return key{"check", id} }

// syncState is what remains to be told to the catalog. Registry.mu guards it.
type syncState struct {
	dirty   map[key]bool
	refused map[key]Refusal
	// writtenWith is the token that each registration was last written under.
	writtenWith map[key]string
	// drains are the servers' maintenance checks for this node, by service ID.
	drains map[string]*model.Check
	// compare is set when the catalog may differ in ways that dirty does not show.
	compare bool
	// stalled is set from a wait that timed out until a round succeeds, so that only
	// the first API call waits for servers that are down.
	stalled bool
	next    chan struct{} // closes when the next round to begin has ended
	wake    chan struct{}
}

func newSyncState() syncState {
	return syncState{
		dirty: map[key]bool{}, refused: map[key]Refusal{}, writtenWith: map[key]string{},
		next: make(chan struct{}), wake: make(chan struct{}, 1),
	}
}

func (r *Registry) markDirty(k key) {
	r.sync.dirty[k] = true
	r.wakeSync()
}

func (r *Registry) wakeSync() { pace.Nudge(r.sync.wake) }

// Resync compares everything with the catalog soon. Call it when a token changes.
func (r *Registry) Resync() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sync.compare = true
	r.wakeSync()
}

// awaitSync waits briefly for the changes made so far to reach the catalog, so
// that a caller who registers and then looks up finds what it registered.
func (r *Registry) awaitSync(ctx context.Context) {
	r.mu.Lock()
	done, stalled := r.sync.next, r.sync.stalled
	r.wakeSync()
	r.mu.Unlock()
	if stalled {
		return
	}
	select {
	case <-done:
	case <-ctx.Done():
	case <-time.After(syncWait):
		r.mu.Lock()
		r.sync.stalled = true
		// The round may have ended just now, and another must come to clear the flag.
		r.wakeSync()
		r.mu.Unlock()
	}
}

// keepInSync runs rounds while this boot holds its node, until the registry closes. It
// is the agent's only writer of services and checks, and reads between its writes, so a
// comparison never sees the catalog from before one of them.
func (r *Registry) keepInSync() {
	var retry <-chan time.Time
	var lastChange <-chan struct{}
	backoff := pace.Backoff{First: firstRetry, Max: lastRetry, Jitter: 1}
	lastFailure := ""
	// The agent counts as running only from its first sync. Until then the catalog's
	// results are those of an earlier run, and go on ageing.
	startMarking := sync.OnceFunc(func() { r.tasks.Go(r.markRunning) })
	for {
		held, changed := r.opts.Held()
		r.mu.Lock()
		r.sync.compare = r.sync.compare || changed != lastChange
		r.refreshAliases()
		r.mu.Unlock()
		lastChange = changed

		if held {
			err := r.round()
			switch {
			case r.ctx.Err() != nil:
				return
			case err != nil:
				if err.Error() != lastFailure {
					r.opts.Logger.Warn("cannot sync services and checks to the catalog; retrying", "error", err)
				}
				if errors.Is(err, model.ErrUnreachable) || errors.Is(err, model.ErrNoLeader) {
					// The router has waited already. A check that failed meanwhile must reach
					// the catalog soon after the servers are back.
					backoff.Reset()
				}
				retry = time.After(backoff.Next())
				lastFailure = err.Error()
			default:
				backoff.Reset()
				lastFailure = ""
				startMarking()
				if len(r.Refusals()) == 0 {
					retry = nil
				} else if retry == nil {
					retry = time.After(refusedRetry)
				}
			}
		}
		select {
		case <-r.ctx.Done():
			return
		case <-r.sync.wake:
		case <-changed:
		case <-retry:
			retry = nil
			lastChange = nil // makes the next round compare
		}
	}
}

// round compares with the catalog if that is due, then writes what is dirty.
func (r *Registry) round() (err error) {
	r.mu.Lock()
	done, compare := r.sync.next, r.sync.compare
	r.sync.next, r.sync.compare = make(chan struct{}), false
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.sync.compare = r.sync.compare || err != nil
		r.sync.stalled = r.sync.stalled && err != nil
		close(done)
	}()

	if compare {
		detail, err := r.opts.Catalog.Read(r.ctx, r.opts.AgentToken())
		// If the agent's token may not read the node, everything counts as missing, and
		// is written again under each registration's own token.
		if err != nil && !errors.Is(err, model.ErrDenied) {
			return err
		}
		r.reconcile(detail)
	}
	return r.push()
}

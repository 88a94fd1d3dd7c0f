package view

import (
	"context"
	"time"
)

const (
	// revalidateTimeout is how long a read with a copy to fall back on waits for a server.
	revalidateTimeout = 3 * time.Second
	// quickRevalidateTimeout replaces it in AskOrFallBack, and during a known outage.
	quickRevalidateTimeout = 500 * time.Millisecond

	// pingInterval is the longest that a connection in good order stays silent, except in a
	// large fleet. Consul gives a followed copy the age 0, so a shorter silence is not shown as age.
	pingInterval = 2 * time.Second
)

// A subscribedCopy is a result that a subscription keeps current, or did until an outage
// began. No other copy may answer a cached read. Without a subscription, a copy may have
// missed a change long before the outage, such as the deletion of its token.
type subscribedCopy struct {
	reading
	live     bool          // the subscription is not failing
	trueAge  time.Duration // compared with the caller's limits; reading.age is what the caller is shown
	isCached bool          // see entry.cached
}

// subscribedCopy returns the copy if a cached read may use it. The caller checks its age.
func (e *entry) subscribedCopy(opts Options) (subscribedCopy, bool) {
	now := time.Now()
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.subscription == nil || !e.held.usableAt(now) {
		return subscribedCopy{}, false
	}
	silence := max(0, now.Sub(e.lastHeard(now)))
	if limit := time.Duration(e.cache.trustLimit.Load()); limit > 0 && silence > limit && !opts.AgentToken {
		return subscribedCopy{}, false
	}
	held := subscribedCopy{reading: e.held, live: e.subscription.live, trueAge: silence, isCached: e.cached}
	held.hit = true
	held.meta.LastContact += silence
	if e.source.isAction() {
		// Its reply can differ each time, as a shuffled list does, so it ages regardless.
		held.trueAge = now.Sub(e.fetched)
	}
	if e.source.isAction() || !held.live || silence >= pingInterval {
		held.age = held.trueAge
	}
	return held, true
}

func (c subscribedCopy) freshEnough(opts Options) bool {
	return !opts.Revalidate && (opts.MaxAge == 0 || c.trueAge <= opts.MaxAge)
}

// currentCached returns the copy if it is fresh enough, and otherwise asks a server.
func (e *entry) currentCached(ctx context.Context, opts Options) (reading, error) {
	held, ok := e.subscribedCopy(opts)
	if ok && held.freshEnough(opts) {
		if !held.isCached {
			e.markCached(opts)
		}
		return held.reading, nil
	}
	fallsBack := ok && opts.StaleIfError > 0 && held.trueAge <= opts.StaleIfError
	if fallsBack {
		timeout := revalidateTimeout
		if !held.live {
			timeout = quickRevalidateTimeout
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}

	r, err := e.refresh(ctx, opts.Mode)
	if err == nil && (!opts.SkipEmpty || !r.empty()) {
		e.markCached(opts)
	}
	if err != nil && fallsBack {
		// Look again, because a refusal will have discarded the copy.
		if held, ok := e.subscribedCopy(opts); ok {
			return held.reading, nil
		}
	}
	return r, err
}

// markCached keeps a copy subscribed for as long as it is in the cache. The copy must be
// known to be current: just fetched, or subscribed already.
func (e *entry) markCached(opts Options) {
	e.mu.Lock()
	e.cached = true
	e.brief = opts.Brief || e.source.isAction()
	e.subscribe()
	e.mu.Unlock()
	e.cache.reclassify(e)
}

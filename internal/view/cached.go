package view

import (
	"context"
	"time"
)

const (
	// A read that has a copy to fall back on waits this long for a fresh result: not
	// long if any age will do, or if the servers are known to be away.
	revalidateTimeout      = 3 * time.Second
	quickRevalidateTimeout = 500 * time.Millisecond

	// pingInterval is the longest that a connection in good order stays silent. Consul
	// gives a followed copy the age 0, so a shorter silence is not shown as age.
	pingInterval = 2 * time.Second
)

// A followedCopy is a result that a subscription keeps current, or did until its
// servers went away. No other copy may answer a cached read: one that was not
// followed up to the outage may have missed the deletion of its token or subject.
type followedCopy struct {
	reading
	live     bool
	trueAge  time.Duration // the reading's age is the one to show
	isCached bool
}

// followed returns the copy, if there is one that opts may be given at some age.
func (e *entry) followed(opts Options) (followedCopy, bool) {
	now := time.Now()
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.following == nil || !e.held.usableAt(now) {
		return followedCopy{}, false
	}
	silence := max(0, now.Sub(e.lastHeard(now)))
	if limit := time.Duration(e.cache.trustFor.Load()); limit > 0 && silence > limit && !opts.AgentToken {
		return followedCopy{}, false
	}
	held := followedCopy{reading: e.held, live: e.following.live, trueAge: silence, isCached: e.cached}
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

func (c followedCopy) freshEnough(opts Options) bool {
	return !opts.Revalidate && (opts.MaxAge == 0 || c.trueAge <= opts.MaxAge)
}

func (e *entry) currentCached(ctx context.Context, opts Options) (reading, error) {
	held, ok := e.followed(opts)
	if ok && held.freshEnough(opts) {
		if !held.isCached {
			e.keep(opts)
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
		e.keep(opts)
	}
	if err != nil && fallsBack {
		if held, ok := e.followed(opts); ok { // a refusal has discarded it
			return held.reading, nil
		}
	}
	return r, err
}

// keep follows a copy that has just been confirmed, for as long as it is in the cache.
func (e *entry) keep(opts Options) {
	e.mu.Lock()
	e.cached, e.brief = true, opts.Brief || e.source.isAction()
	e.follow()
	e.mu.Unlock()
	e.cache.reclassify(e)
}

package view

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
)

const (
	// renewEvery is about how long a server holds one request of a subscription.
	renewEvery = 4 * time.Minute
	// retryEvery paces a subscription that fails, or whose server has no leader.
	retryEvery = time.Second
	// resumePause keeps a server that answers but will not block from being polled flat out.
	resumePause = 50 * time.Millisecond
	// maxRetrying is how many failed subscriptions of one retryGroup try again at
	// once, so that an outage costs the same however many copies there are.
	maxRetrying = 64
)

// A retryGroup is the subscriptions that fail and recover together.
type retryGroup struct {
	datacenter string
	stale      bool
}

// A subscription keeps an entry current by blocking on the servers. Its fields
// are guarded by the entry's mutex.
type subscription struct {
	cancel   context.CancelFunc
	contact  *rpc.Contact // of its latest blocking request
	live     bool
	failures int
	err      error // the latest failure
	refusal  error // what ended it, if the servers did
}

// follow makes sure that a copy which has just been confirmed has a subscription. Hold e.mu.
func (e *entry) follow() {
	if e.following != nil || e.evicted && e.watchers == 0 {
		return
	}
	ctx, cancel := context.WithCancel(e.cache.ctx)
	e.following = &subscription{cancel: cancel, contact: &rpc.Contact{}, live: true}
	go e.subscribe(ctx, e.following)
}

// unfollow ends the subscription, if any. Hold e.mu.
func (e *entry) unfollow() {
	if e.following != nil {
		e.following.cancel()
		e.following = nil
	}
}

// lastHeard returns when the copy was last known to be current. A server pushes
// changes, so that is when the one that holds the subscription last sent a byte.
// Hold e.mu.
func (e *entry) lastHeard(now time.Time) time.Time {
	if e.following == nil || !e.following.live {
		return e.confirmed
	}
	heard, remote := e.following.contact.LastHeard()
	switch {
	case !remote:
		return now
	case heard.After(e.confirmed):
		return heard
	}
	return e.confirmed
}

func (e *entry) subscribe(ctx context.Context, s *subscription) {
	mode := rpc.Default
	if e.key.stale {
		mode = rpc.Stale
	}
	for ctx.Err() == nil {
		contact := &rpc.Contact{}
		e.mu.Lock()
		s.contact, s.live = contact, true
		wait := retryEvery
		if e.held.meta.KnownLeader {
			wait = renewEvery + rand.N(renewEvery/4)
		}
		e.mu.Unlock()

		_, err := e.fetch(ctx, rpc.Request{Mode: mode, Wait: wait, Contact: contact})
		pause := e.source.info().Pace
		if err != nil {
			e.reconnect(ctx, s, mode, err)
			pause = resumePause
		}
		if pause > 0 {
			pace.Sleep(ctx, pause)
		}
	}
}

// reconnect follows a blocking request that failed. It returns once a server has
// confirmed the copy, or the subscription has ended. Its requests do not block, and
// the router retries them through an election or the loss of one server.
func (e *entry) reconnect(ctx context.Context, s *subscription, mode rpc.Mode, err error) {
	e.mu.Lock()
	if e.following == s {
		e.confirmed = e.lastHeard(time.Now())
	}
	s.live = false
	e.mu.Unlock()

	if kind := model.KindOf(err); kind == model.ErrNoLeader || kind == model.ErrUnreachable || kind == model.ErrUncertain {
		_, err = e.fetch(ctx, rpc.Request{Mode: mode})
	}
	turns := e.cache.retryTurns(retryGroup{e.key.datacenter, e.key.stale})
	for err != nil && ctx.Err() == nil {
		e.mu.Lock()
		s.failures, s.err = s.failures+1, err
		e.announce()
		e.mu.Unlock()

		pace.Sleep(ctx, retryEvery)
		select {
		case turns <- struct{}{}:
			_, err = e.fetch(ctx, rpc.Request{Mode: mode})
			if err != nil && e.tokenUnknownAtHome(ctx) {
				e.discard(err) // readers get the outage, since only that datacenter can refuse them
			}
			<-turns
		case <-ctx.Done():
		}
	}
}

// tokenUnknownAtHome reports whether this is a copy of another datacenter's data, under
// a token that the agent's own does not have. It may have been deleted during the outage.
func (e *entry) tokenUnknownAtHome(ctx context.Context) bool {
	if e.key.datacenter == "" || e.key.token == "" || e.source.info().Public != "" {
		return false
	}
	opts := Options{Options: rpc.Options{Token: e.key.token, Mode: rpc.Stale}, Cached: true}
	_, err := Get(ctx, e.cache, op.ResolveToken, opts, op.None{})
	// Only an error's kind and text cross the network.
	return errors.Is(err, model.ErrDenied) && strings.Contains(err.Error(), model.ErrUnknownToken.Error())
}

// retryTurns returns the semaphore of a group.
func (c *Cache) retryTurns(group retryGroup) chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.retries[group] == nil {
		c.retries[group] = make(chan struct{}, maxRetrying)
	}
	return c.retries[group]
}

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
	// resumePause follows a failed blocking request. Without it, a server that fails
	// those but answers the others would be asked in a busy loop.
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
	live     bool         // false from a failure until a server answers again
	failures int
	err      error // the latest failure
	refusal  error // what ended it, if the servers did
}

// subscribe starts a subscription if there is none. It counts as live at once, so the
// copy must just have been fetched. Hold e.mu.
func (e *entry) subscribe() {
	if e.subscription != nil || e.evicted && e.watchers == 0 {
		return
	}
	ctx, cancel := context.WithCancel(e.cache.ctx)
	e.subscription = &subscription{cancel: cancel, contact: &rpc.Contact{}, live: true}
	go e.runSubscription(ctx, e.subscription)
}

// unsubscribe ends the subscription, if any. Hold e.mu.
func (e *entry) unsubscribe() {
	if e.subscription != nil {
		e.subscription.cancel()
		e.subscription = nil
	}
}

// lastHeard returns when the copy was last known to be current. The server that holds
// a subscription replies as soon as the result changes. So any other byte from it, even
// the answer to a ping, shows that the copy was current then. Hold e.mu.
func (e *entry) lastHeard(now time.Time) time.Time {
	if e.subscription == nil || !e.subscription.live {
		return e.confirmed
	}
	heard, remote := e.subscription.contact.LastHeard()
	switch {
	case !remote:
		return now // this agent is the server
	case heard.After(e.confirmed):
		return heard
	}
	return e.confirmed
}

// runSubscription sends one blocking request after another until ctx ends.
func (e *entry) runSubscription(ctx context.Context, s *subscription) {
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

// reconnect runs after a blocking request has failed. It returns once a server has
// confirmed the copy, or the subscription has ended. Its requests do not block, so the
// router retries them through an election or the loss of one server. Watchers hear of
// such a failure only if that does not help.
func (e *entry) reconnect(ctx context.Context, s *subscription, mode rpc.Mode, err error) {
	e.mu.Lock()
	if e.subscription == s {
		e.confirmed = e.lastHeard(time.Now())
	}
	s.live = false
	e.mu.Unlock()

	if kind := model.KindOf(err); kind == model.ErrNoLeader || kind == model.ErrUnreachable || kind == model.ErrUncertain {
		_, err = e.fetch(ctx, rpc.Request{Mode: mode, Resumes: true})
	}
	slots := e.cache.retrySlots(retryGroup{e.key.datacenter, e.key.stale})
	for err != nil && ctx.Err() == nil {
		e.mu.Lock()
		s.failures++
		s.err = err
		e.wakeWatchers()
		e.mu.Unlock()

		pace.Sleep(ctx, retryEvery)
		select {
		case slots <- struct{}{}:
			_, err = e.fetch(ctx, rpc.Request{Mode: mode, Resumes: true})
			if err != nil && e.tokenUnknownLocally(ctx) {
				// Readers get the outage as their error, since only the other datacenter can refuse them.
				e.discard(err)
			}
			<-slots
		case <-ctx.Done():
		}
	}
}

// tokenUnknownLocally reports whether this is a copy from another datacenter whose token
// the agent's own datacenter does not know. The token may have been deleted during the
// outage, and the copy must then not be served.
func (e *entry) tokenUnknownLocally(ctx context.Context) bool {
	if e.key.datacenter == "" || e.key.token == "" || e.source.info().Public != "" {
		return false
	}
	opts := Options{Options: rpc.Options{Token: e.key.token, Mode: rpc.Stale}, Cached: true}
	_, err := Get(ctx, e.cache, op.ResolveToken, opts, op.None{})
	// Only an error's kind and text cross the network.
	return errors.Is(err, model.ErrDenied) && strings.Contains(err.Error(), model.ErrUnknownToken.Error())
}

// retrySlots returns the semaphore of a group.
func (c *Cache) retrySlots(group retryGroup) chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.retries[group] == nil {
		c.retries[group] = make(chan struct{}, maxRetrying)
	}
	return c.retries[group]
}

package leaf

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"

	"muster/internal/lib/pace"
	"muster/internal/model"
)

const (
	// rotationSpread is the time over which waiting callers move to a new root. The servers'
	// rate limit spreads a large fleet further.
	rotationSpread = 5 * time.Second
	signTimeout    = 30 * time.Second
	// clockCheck bounds a wait, since timers stand still while a machine is suspended.
	clockCheck = time.Minute
)

// An entry holds the leaf of one request, and renews it.
type entry struct {
	cache   *Cache
	key     key
	request Request

	mu      sync.Mutex
	leaf    *Leaf
	renewAt time.Time
	checked *rootSet // the roots that renewAt takes into account
	retired bool     // the leaf's chain is no longer the one that the servers give

	signing bool
	done    chan struct{} // closed when the present or next attempt to sign ends
	err     error         // of the last attempt
	retryAt time.Time     // no attempt starts before
	backoff pace.Backoff
}

func newEntry(c *Cache, k key, request Request) *entry {
	return &entry{
		cache: c, key: k, request: request, done: make(chan struct{}),
		backoff: pace.Backoff{First: 200 * time.Millisecond, Max: 10 * time.Second, Jitter: 1},
	}
}

func (e *entry) held() *Leaf {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.leaf
}

// progress is an entry at one moment.
type progress struct {
	leaf     *Leaf // nil unless it is still valid
	err      error
	signing  bool
	next     time.Duration   // until it is worth looking again, if nothing else happens
	done     <-chan struct{} // see entry.done
	newRoots <-chan struct{}
}

// advance starts a renewal if one is due. An eager caller does not wait its turn after a
// change of root.
func (e *entry) advance(eager bool) progress {
	e.mu.Lock()
	defer e.mu.Unlock()
	now, roots := time.Now(), e.cache.roots.Load()
	e.checkRoot(roots, now)

	due := e.renewAt
	if eager && e.retired {
		due = now
	}
	if e.retryAt.After(due) {
		due = e.retryAt
	}
	if !e.signing && !due.After(now) {
		e.signing = true
		go e.renew(roots)
	}

	p := progress{err: e.err, signing: e.signing, next: clockCheck, done: e.done, newRoots: roots.replaced}
	if !e.signing {
		p.next = min(p.next, due.Sub(now))
	}
	if e.leaf != nil && now.Before(e.leaf.NotAfter) {
		p.leaf = e.leaf
		p.next = min(p.next, e.leaf.NotAfter.Sub(now))
	}
	return p
}

// checkRoot brings the renewal forward if the roots have changed since the leaf was asked
// for. Each set of roots is looked at once, so that one which lags cannot cause a loop.
func (e *entry) checkRoot(set *rootSet, now time.Time) {
	if e.leaf == nil || e.checked == set {
		return
	}
	e.checked = set
	root := set.roots.Find(e.leaf.RootID)
	// A root that is gone, as after a restore, makes the leaf useless. So does another trust domain.
	usable := root != nil && root.TrustDomain == e.leaf.ID.TrustDomain
	if usable && root.Active && strings.Contains(e.leaf.CertPEM, root.ConsulBridge) {
		return
	}
	e.retired = true
	turn := now
	if usable {
		turn = now.Add(rand.N(rotationSpread))
	}
	if turn.Before(e.renewAt) {
		e.renewAt = turn
	}
}

func (e *entry) renew(roots *rootSet) {
	ctx, cancel := context.WithTimeout(e.cache.ctx, signTimeout)
	defer cancel()
	leaf, err := sign(ctx, e.cache.Router, e.request)

	e.mu.Lock()
	defer e.mu.Unlock()
	if err == nil && !time.Now().Before(leaf.NotAfter) {
		err = model.ErrFailed.Errorf("the new certificate expired at %s: this machine's clock or the servers' is wrong", leaf.NotAfter)
	}
	if err == nil {
		e.install(leaf, roots)
	} else {
		e.fail(err)
	}
	e.signing, e.err = false, err
	close(e.done)
	e.done = make(chan struct{})
}

func (e *entry) install(leaf *Leaf, roots *rootSet) {
	now := time.Now().Round(0) // renewAt must follow the wall clock, as the expiry does
	leaf.Index = uint64(now.UnixMilli())
	if e.leaf != nil {
		leaf.Index = max(leaf.Index, e.leaf.Index+1)
	}
	// The spread keeps services that started together from renewing together.
	life := max(leaf.NotAfter.Sub(now), 0)
	e.renewAt = now.Add(life/2 + rand.N(life/4+1))
	e.leaf, e.checked, e.retired = leaf, roots, false
	e.backoff.Reset()
}

func (e *entry) fail(err error) {
	metrics.IncrCounter([]string{"mesh", "leaf", "failed"}, 1)
	e.retryAt = time.Now().Add(e.backoff.Next())
	switch {
	case errors.Is(err, model.ErrRateLimited):
	case e.leaf == nil || errors.Is(err, model.ErrDenied):
		// Callers get the error, and the next one starts afresh.
		e.leaf = nil
		if current, _ := e.cache.entries.Peek(e.key); current == e {
			e.cache.entries.Remove(e.key)
		}
	case e.cache.ctx.Err() == nil:
		e.cache.Logger.Warn("cannot renew a service's certificate", "service", e.request.Service, "expires", e.leaf.NotAfter, "error", err)
	}
}

// current returns a valid leaf, and gives a renewal that is due a moment to finish.
func (e *entry) current(ctx context.Context, eager bool) (*Leaf, error) {
	began := time.Now()
	for {
		p := e.advance(eager)
		waited := time.Since(began)
		failing := p.err != nil // so this attempt is not worth waiting for
		switch {
		case p.leaf != nil && (!p.signing || failing || waited >= renewalWait):
			return p.leaf, nil //nolint:nilerr // a leaf that is still valid serves while its renewal fails
		case p.leaf != nil:
			p.next = renewalWait - waited
		case p.signing:
		case !errors.Is(p.err, model.ErrRateLimited) || waited >= limitedWait:
			return nil, p.err
		}
		if err := p.wait(ctx); err != nil {
			return nil, err
		}
	}
}

// await returns the leaf that follows last, or last again after wait.
func (e *entry) await(ctx context.Context, last *Leaf, wait time.Duration) (*Leaf, error) {
	deadline := time.Now().Add(wait)
	for {
		p := e.advance(false)
		left := time.Until(deadline)
		if p.leaf == nil {
			return e.current(ctx, false)
		}
		if p.leaf != last || left <= 0 {
			return p.leaf, nil
		}
		p.next = min(p.next, left)
		if err := p.wait(ctx); err != nil {
			return nil, err
		}
	}
}

func (p progress) wait(ctx context.Context) error {
	select {
	case <-p.done:
	case <-p.newRoots:
	case <-time.After(p.next):
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return nil
}

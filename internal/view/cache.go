package view

import (
	"container/list"
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// A Router is a Sender that knows the agent's datacenter. *rpc.Router is one.
type Router interface {
	Sender
	Datacenter() string
}

type key struct {
	op, request, datacenter, token string
	stale                          bool // fed by any server rather than by the leader
}

// Cache holds an agent's copies of results. See eviction.go for its limits.
type Cache struct {
	router Router
	ctx    context.Context
	stop   context.CancelFunc

	sweeps     atomic.Int64 // counts sweepIntervals; cheaper for a read than time.Now
	grown      atomic.Int64 // bytes added since the last sweep
	sweepSoon  chan struct{}
	trustLimit atomic.Int64 // see LimitTrust

	mu      sync.Mutex
	entries map[key]*entry
	byUse   [classCount]list.List // of *entry, the most recently used first
	retries map[retryGroup]chan struct{}
}

// New returns an empty cache. Close it when done.
func New(router Router) *Cache {
	c := &Cache{
		router: router, sweepSoon: make(chan struct{}, 1),
		entries: map[key]*entry{}, retries: map[retryGroup]chan struct{}{},
	}
	c.ctx, c.stop = context.WithCancel(context.Background())
	go c.sweepUntilClosed()
	return c
}

// Close ends every subscription.
func (c *Cache) Close() { c.stop() }

// LimitTrust stops a cached copy from being served once no server has been heard
// from for longer than limit, since the caller's token may have been deleted meanwhile.
// Reads with Options.AgentToken are exempt.
func (c *Cache) LimitTrust(limit time.Duration) { c.trustLimit.Store(int64(max(limit, 1))) }

// entry returns the entry with a key. If there is none it makes one, or returns
// nil when newSource is nil.
func (c *Cache) entry(k key, newSource func() source) *entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[k]
	switch {
	case e != nil:
		c.byUse[e.class].MoveToFront(e.place)
	case newSource == nil:
		return nil
	default:
		e = &entry{cache: c, key: k, source: newSource()}
		c.entries[k] = e
		c.insert(e, uncached)
		c.grow(k.size())
	}
	e.used.Store(c.sweeps.Load())
	return e
}

// size counts the parts of a key that a caller can make large.
func (k key) size() int64 { return int64(len(k.request) + len(k.datacenter) + len(k.token)) }

// insert puts an entry first in a class, and evicts the last if it is full. Hold c.mu.
func (c *Cache) insert(e *entry, to class) {
	e.class = to
	e.place = c.byUse[to].PushFront(e)
	if c.byUse[to].Len() > classLimits[to].entries {
		c.remove(c.byUse[to].Back().Value.(*entry))
	}
}

// remove evicts an entry that is in the cache. Hold c.mu.
func (c *Cache) remove(e *entry) {
	delete(c.entries, e.key)
	c.byUse[e.class].Remove(e.place)
	e.evict()
}

// reclassify moves an entry to the class that it now belongs in.
func (c *Cache) reclassify(e *entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if to := e.classify(); c.entries[e.key] == e && to != e.class {
		c.byUse[e.class].Remove(e.place)
		c.insert(e, to)
	}
}

func (c *Cache) drop(e *entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries[e.key] == e {
		c.remove(e)
	}
}

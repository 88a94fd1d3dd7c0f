package leaf

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"muster/internal/acl"
	"muster/internal/lib/pace"
	"muster/internal/mesh/spiffe"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/view"
)

const (
	// maxLeaves bounds the cache. The leaf that was asked for longest ago makes room.
	maxLeaves = 16_384
	// renewalWait is how long a caller that could be given the old leaf waits for a new one.
	renewalWait = time.Second
	// limitedWait is how long a caller with no leaf waits out the servers' rate limit.
	limitedWait = 30 * time.Second
)

// Options are the parts of the agent that a Cache uses.
type Options struct {
	Router view.Sender
	Rights func(ctx context.Context, token string) (*acl.Rights, error)
	Logger *slog.Logger
}

// A Cache holds one leaf for each request. The token is part of a request, so nobody is
// given a key unless the servers have accepted that very token for it.
type Cache struct {
	Options
	entries *lru.Cache[key, *entry]
	roots   atomic.Pointer[rootSet]

	followOnce sync.Once
	ctx        context.Context // ends at Close
	cancel     context.CancelFunc
}

type key struct{ service, token, datacenter, dnsNames string }

// New returns an empty cache, which asks nothing of the servers until it is used.
func New(opts Options) *Cache {
	c := &Cache{Options: opts}
	c.entries, _ = lru.New[key, *entry](maxLeaves) // it fails only for a size below 1
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.roots.Store(&rootSet{replaced: make(chan struct{})})
	return c
}

// Close ends the requests to the servers.
func (c *Cache) Close() { c.cancel() }

// Len returns how many leaves are held.
func (c *Cache) Len() int { return c.entries.Len() }

// Get returns a leaf that has not expired. While its index is not above minIndex, Get first
// waits for a renewal, for at most wait. The leaf is returned even while the servers are
// away. Hit reports that it was held already. Get fails with model.ErrDenied once the
// token has lost its right, and with the servers' error if there is no leaf to give.
func (c *Cache) Get(ctx context.Context, request Request, minIndex uint64, wait time.Duration) (_ *Leaf, hit bool, _ error) {
	if err := spiffe.ValidateName(request.Service); err != nil {
		return nil, false, err
	}
	if err := c.authorize(ctx, request); err != nil {
		return nil, false, err
	}
	c.followOnce.Do(func() { go c.followRoots() })
	e := c.entry(request)
	before := e.held()
	leaf, err := e.current(ctx, minIndex == 0)
	if err == nil && leaf.Index <= minIndex && wait > 0 {
		if leaf, err = e.await(ctx, leaf, wait); err == nil {
			err = c.authorize(ctx, request)
		}
	}
	if err != nil {
		return nil, false, err
	}
	return leaf, leaf == before, nil
}

// Follow calls update with the leaf, and again after each renewal or failure, until ctx
// ends. A failure means that there is no leaf to use, and Follow keeps trying.
func (c *Cache) Follow(ctx context.Context, request Request, update func(*Leaf, error)) {
	backoff := pace.Backoff{First: 100 * time.Millisecond, Max: 5 * time.Second, Jitter: 1}
	var index uint64
	for {
		leaf, _, err := c.Get(ctx, request, index, time.Minute)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			index = 0
			update(nil, err)
			pace.Sleep(ctx, backoff.Next())
		case leaf.Index != index:
			index = leaf.Index
			backoff.Reset()
			update(leaf, nil)
		}
	}
}

func (c *Cache) authorize(ctx context.Context, request Request) error {
	rights, err := c.Rights(ctx, request.Token)
	if err != nil {
		return err
	}
	return rights.Require(acl.Service, request.Service, acl.Write)
}

func (c *Cache) entry(request Request) *entry {
	k := key{request.Service, request.Token, request.Datacenter, fmt.Sprintf("%q", request.DNSNames)}
	if e, found := c.entries.Get(k); found {
		return e
	}
	e := newEntry(c, k, request)
	if earlier, found, _ := c.entries.PeekOrAdd(k, e); found {
		return earlier
	}
	return e
}

// A rootSet is the mesh's roots, as the agent last heard them.
type rootSet struct {
	roots    model.CARoots // nil until the servers have answered
	replaced chan struct{} // closed when there is a later set
}

func (c *Cache) followRoots() {
	follower := view.Follower[op.None, model.CARoots]{Router: c.Router, Read: op.ListMeshRoots}
	backoff := pace.Backoff{First: 100 * time.Millisecond, Max: 5 * time.Second, Jitter: 1}
	var have rpc.Version
	for c.ctx.Err() == nil {
		update, err := follower.Next(c.ctx, have)
		if err != nil {
			pace.Sleep(c.ctx, backoff.Next()) // the leaves stay good, and a renewal reports the outage
			continue
		}
		backoff.Reset()
		have = update.Version
		earlier := c.roots.Swap(&rootSet{roots: update.Value, replaced: make(chan struct{})})
		close(earlier.replaced)
	}
}

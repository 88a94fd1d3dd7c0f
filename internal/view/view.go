// Package view is how an agent reads from the servers.
//
// For HTTP and DNS callers, a Cache holds one entry for each read, request and token.
// The entry has the agent's copy of the result, which saves work in four ways:
//
//   - An ordinary read still asks a server, but sends the version of the copy, so the
//     reply is usually just "unchanged". Readers that arrive together share one round
//     trip (refresh.go).
//   - A blocking read is called a watcher. All watchers of an entry share one
//     subscription: a goroutine that keeps a blocking request open on a server
//     (blocking.go, subscription.go).
//   - A cached read is answered from the copy, which a subscription keeps current (cached.go).
//   - What callers derive from a result, such as its JSON, is built once (memo.go).
//
// Since the token is part of an entry's key, no caller sees a result that was filtered
// for another. The agent's own loops need no sharing, and use a Follower instead.
package view

import (
	"context"
	"time"

	"muster/internal/lib/codec"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/rpc/budget"
)

// Options say how to read.
type Options struct {
	rpc.Options

	// MinIndex makes the read wait, for at most Wait, until the result's index is higher.
	MinIndex uint64
	Wait     time.Duration

	// Cached answers from the agent's copy, which a subscription then keeps current.
	// The copy's age is the time since the agent last heard from its server.
	Cached bool
	// MaxAge makes a cached read ask a server if the copy is older. Zero allows any age.
	MaxAge time.Duration
	// Revalidate makes a cached read ask a server whatever the copy's age.
	Revalidate bool
	// StaleIfError is the greatest age at which the copy is served if that request fails.
	StaleIfError time.Duration

	// SkipEmpty starts no subscription for a cached result that is empty.
	SkipEmpty bool
	// Brief keeps a cached result for minutes after its last use, not for a day.
	Brief bool
	// AgentToken says that the token is the agent's own, not a caller's. See Cache.LimitTrust.
	AgentToken bool
}

// Result is the outcome of a read. Its Value is shared: do not change it. Its
// LastContact includes the time since this agent heard from the server.
type Result[R any] struct {
	Value R
	rpc.Meta
	Hit bool          // no server was asked
	Age time.Duration // how long the copy has been out of touch with the servers

	memo *memo
}

// Index returns the result's index, which is at least 1.
func (r Result[R]) Index() uint64 { return r.Version.Index }

// Get runs a read.
func Get[Q, R any](ctx context.Context, c *Cache, read *op.Read[Q, R], opts Options, request Q) (Result[R], error) {
	result, err := GetChanged(ctx, c, read.Untyped, opts, request, nil)
	return As[R](result), err
}

// As gives a result the type of its value. The result that comes with an error has none.
func As[R any](r Result[any]) Result[R] {
	var value R
	if r.Value != nil {
		value = r.Value.(R)
	}
	return Result[R]{Value: value, Meta: r.Meta, Hit: r.Hit, Age: r.Age, memo: r.memo}
}

// Held returns what a cached Get would, if it would not have to ask a server.
func Held[Q, R any](c *Cache, read *op.Read[Q, R], opts Options, request Q) (Result[R], bool) {
	result, ok := c.held(read.Name, opts, request)
	return As[R](result), ok
}

func (c *Cache) held(operation string, opts Options, request any) (Result[any], bool) {
	k, err := c.keyOf(operation, opts, request)
	if err != nil {
		return Result[any]{}, false // Get reports it
	}
	if e := c.entry(k, nil); e != nil {
		if held, ok := e.subscribedCopy(opts); ok && held.isCached && held.freshEnough(opts) {
			return held.result(), true
		}
	}
	return Result[any]{}, false
}

// GetChanged runs a read for a caller that shows only part of the result. A blocking
// read keeps waiting after a change for which same returns true. It may be nil.
func GetChanged(ctx context.Context, c *Cache, read op.AnyRead, opts Options, request any,
	same func(before, after Result[any]) bool,
) (Result[any], error) {
	k, err := c.keyOf(read.Info().Name, opts, request)
	if err != nil {
		return Result[any]{}, err
	}
	e := c.entry(k, func() source { return readSource{read, request} })

	first, err := e.current(ctx, opts)
	if err != nil {
		return Result[any]{}, err
	}
	if opts.MinIndex < first.meta.Version.Index || opts.Wait <= 0 {
		return first.result(), nil
	}
	budget.EndTurn(ctx) // a read that blocks for minutes must not hold memory that others wait for
	last, err := e.await(ctx, opts, first, func(next reading) bool {
		if next.meta.Version.Rights != first.meta.Version.Rights {
			return true // the caller may now see more or less, though the index has not moved
		}
		return next.meta.Version.Index > opts.MinIndex && (same == nil || !same(first.result(), next.result()))
	})
	if err != nil {
		return Result[any]{}, err
	}
	if opts.Mode == rpc.Stale && mayBeBehind(last.meta, opts.MinIndex) {
		// The caller's index must not fall, so it gets the leader's answer, or an
		// error while there is no leader.
		opts.Mode, opts.Wait = rpc.Default, 0
		return GetChanged(ctx, c, read, opts, request, nil)
	}
	return last.result(), nil
}

// mayBeBehind reports whether a stale result has a lower index than the caller has seen,
// and should be fetched from the leader instead, so that the caller's index does not fall.
// With no leader to ask, a server that has applied the index seen is as good.
func mayBeBehind(meta rpc.Meta, seen uint64) bool {
	if meta.Version.Index >= seen {
		return false
	}
	return meta.KnownLeader || meta.Version.AsOf < seen
}

func (c *Cache) keyOf(operation string, opts Options, request any) (key, error) {
	text, isText := request.(string) // as most requests are, which need no encoding
	if !isText {
		encoded, err := codec.Marshal(request)
		if err != nil {
			return key{}, err
		}
		text = string(encoded)
	}
	if opts.Datacenter == c.router.Datacenter() {
		opts.Datacenter = ""
	}
	return key{operation, text, opts.Datacenter, opts.Token, opts.Mode == rpc.Stale}, nil
}

func (r reading) result() Result[any] {
	return Result[any]{Value: r.value, Meta: r.meta, Hit: r.hit, Age: r.age, memo: r.memo}
}

func typedOrError[R any](r reading, err error) (Result[R], error) {
	if err != nil {
		return Result[R]{}, err
	}
	return As[R](r.result()), nil
}

// A source is an entry's operation and request. It hides their types, so that one
// cache can hold entries of every operation.
type source interface {
	info() op.Info
	body() any
	isAction() bool
	// value returns the result in a reply. For a delta it needs the earlier one.
	value(reply rpc.Reply, earlier any) (any, error)
}

type readSource struct {
	read    op.AnyRead
	request any
}

func (s readSource) info() op.Info  { return s.read.Info() }
func (s readSource) body() any      { return s.request }
func (s readSource) isAction() bool { return false }

func (s readSource) value(reply rpc.Reply, earlier any) (any, error) {
	return s.read.Result(reply.Body, reply.Delta, earlier)
}

// Package view is how an agent reads: through shared, self-refreshing copies of
// query results.
//
// There is one entry per query and token. Readers that arrive together share one
// round trip, which usually brings back only "unchanged"; any number of watchers
// share one subscription; and whatever is derived from a result is derived once.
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

	// Cached answers from the agent's copy, which a subscription then keeps fresh.
	// While servers are away the copy ages. A server is asked first if the copy is
	// older than a MaxAge that is not zero, or with Revalidate. If none answers, the
	// copy is served only if it is no older than StaleIfError.
	Cached       bool
	MaxAge       time.Duration
	Revalidate   bool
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
	return GetChanged(ctx, c, read, opts, request, nil)
}

// Held returns what a cached Get would, if it would not have to ask a server.
func Held[Q, R any](c *Cache, read *op.Read[Q, R], opts Options, request Q) (Result[R], bool) {
	k, err := c.keyOf(read.Name, opts, request)
	if err != nil {
		return Result[R]{}, false // Get reports it
	}
	if e := c.entry(k, nil); e != nil {
		if held, ok := e.followed(opts); ok && held.isCached && held.freshEnough(opts) {
			return typed[R](held.reading), true
		}
	}
	return Result[R]{}, false
}

// GetChanged is Get for a caller that shows only part of the result: a blocked
// read sleeps on through changes for which same is true.
func GetChanged[Q, R any](ctx context.Context, c *Cache, read *op.Read[Q, R], opts Options, request Q,
	same func(before, after Result[R]) bool,
) (Result[R], error) {
	k, err := c.keyOf(read.Name, opts, request)
	if err != nil {
		return Result[R]{}, err
	}
	e := c.entry(k, func() source { return typedSource[Q, R]{read, request} })

	first, err := e.current(ctx, opts)
	if err != nil {
		return Result[R]{}, err
	}
	if opts.MinIndex < first.meta.Version.Index || opts.Wait <= 0 {
		return typed[R](first), nil
	}
	budget.EndTurn(ctx) // a blocked read must not keep others from their turn
	last, err := e.await(ctx, opts, first, func(next reading) bool {
		if next.meta.Version.Rights != first.meta.Version.Rights {
			return true
		}
		return next.meta.Version.Index > opts.MinIndex && (same == nil || !same(typed[R](first), typed[R](next)))
	})
	if err != nil {
		return Result[R]{}, err
	}
	if v := last.meta.Version; opts.Mode == rpc.Stale && v.Index < opts.MinIndex && (last.meta.KnownLeader || v.AsOf < opts.MinIndex) {
		// The caller has seen more than the server that answered. Its index must not
		// fall, so it gets the leader's answer, or an error while there is no leader.
		opts.Mode, opts.Wait = rpc.Default, 0
		return Get(ctx, c, read, opts, request)
	}
	return typed[R](last), nil
}

func (c *Cache) keyOf(operation string, opts Options, request any) (key, error) {
	encoded, err := codec.Marshal(request)
	if opts.Datacenter == c.router.Datacenter() {
		opts.Datacenter = ""
	}
	return key{operation, string(encoded), opts.Datacenter, opts.Token, opts.Mode == rpc.Stale}, err
}

func typed[R any](r reading) Result[R] {
	return Result[R]{Value: r.value.(R), Meta: r.meta, Hit: r.hit, Age: r.age, memo: r.memo}
}

func typedOrError[R any](r reading, err error) (Result[R], error) {
	if err != nil {
		return Result[R]{}, err
	}
	return typed[R](r), nil
}

// A source is an entry's query, without its types.
type source interface {
	info() op.Info
	body() any
	isAction() bool
	// value returns the result in a reply. For a delta it needs the earlier one.
	value(reply rpc.Reply, earlier any) (any, error)
}

type typedSource[Q, R any] struct {
	read    *op.Read[Q, R]
	request Q
}

func (s typedSource[Q, R]) info() op.Info  { return s.read.Info() }
func (s typedSource[Q, R]) body() any      { return s.request }
func (s typedSource[Q, R]) isAction() bool { return false }

func (s typedSource[Q, R]) value(reply rpc.Reply, earlier any) (any, error) {
	value, err := op.Decode[R](reply.Body)
	if base, held := earlier.(R); err == nil && reply.Delta && held {
		value = s.read.Patch(base, value)
	}
	return value, err
}

package view

import (
	"context"

	"muster/internal/op"
	"muster/internal/rpc"
)

// Next returns a read's result once it differs from the version seen, or once opts.Wait has
// passed. Unlike a blocking Get, it notices a change of rights that came between two calls.
// It shares the Cache's copy and subscription, where a Follower has its own.
func Next(ctx context.Context, c *Cache, read op.AnyRead, opts Options, request any, seen rpc.Version) (Result[any], error) {
	k, err := c.keyOf(read.Info().Name, opts, request)
	if err != nil {
		return Result[any]{}, err
	}
	e := c.entry(k, func() source { return readSource{read, request} })
	differs := func(r reading) bool { return !SameResult(r.meta.Version, seen) }
	held, err := e.current(ctx, opts)
	if err == nil && !differs(held) {
		held, err = e.await(ctx, opts, held, differs)
	}
	return held.result(), err
}

// SameResult reports whether two versions of a read have the same content.
func SameResult(a, b rpc.Version) bool {
	return a.History == b.History && a.Rights == b.Rights && a.Index == b.Index
}

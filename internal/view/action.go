package view

import (
	"context"
	"time"

	"muster/internal/op"
	"muster/internal/rpc"
)

// actionPace is the least time between two runs of an action for its subscription.
// A server need not block an action's request, so this is also how often it is polled.
const actionPace = time.Second

// Ask runs an action that only reads. With Options.Cached, a subscription keeps its reply current.
func Ask[Q, R any](ctx context.Context, c *Cache, action *op.Action[Q, R], opts Options, request Q) (Result[R], error) {
	s := actionSource[Q, R]{action, request}
	if !opts.Cached {
		return typedOrError[R](c.askOnce(ctx, s, opts.Options, rpc.Version{}))
	}
	k, err := c.keyOf(action.Name, opts, request)
	if err != nil {
		return Result[R]{}, err
	}
	return typedOrError[R](c.entry(k, func() source { return s }).currentCached(ctx, opts))
}

// AskOrFallBack runs an action on a server every time, and caches the reply under the
// request fallback. If no server answers within half a second, it returns the cached
// reply, provided that this is within opts.MaxAge. Empty replies are not cached.
//
// A reply to request must also be a valid reply to fallback. Callers whose requests
// differ only in details, such as their own address, can then share one copy.
func AskOrFallBack[Q, R any](ctx context.Context, c *Cache, action *op.Action[Q, R], opts Options, request, fallback Q) (Result[R], error) {
	k, err := c.keyOf(action.Name, opts, fallback)
	if err != nil {
		return Result[R]{}, err
	}
	e := c.entry(k, func() source { return actionSource[Q, R]{action, fallback} })
	if held, ok := e.subscribedCopy(opts); ok && held.freshEnough(opts) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, quickRevalidateTimeout)
		defer cancel()
	}

	base := e.baseline()
	r, err := c.askOnce(ctx, actionSource[Q, R]{action, request}, opts.Options, base.meta.Version)
	_, _ = e.record(base, r, err) // the caller gets its own reply, even if the copy is later
	if err == nil && !r.empty() {
		e.markCached(opts)
	}
	if err != nil {
		if held, ok := e.subscribedCopy(opts); ok && held.freshEnough(opts) {
			return As[R](held.result()), nil
		}
	}
	return typedOrError[R](r, err)
}

// askOnce makes one round trip. It sends have, the version of the agent's copy, so
// that no server answers with an older one.
func (c *Cache) askOnce(ctx context.Context, s source, opts rpc.Options, have rpc.Version) (reading, error) {
	if ctx.Err() != nil {
		return reading{}, context.Cause(ctx)
	}
	request := rpc.Request{Datacenter: opts.Datacenter, Token: opts.Token, Mode: opts.Mode, Have: have, Body: s.body()}
	return c.roundTrip(ctx, s, request, reading{})
}

type actionSource[Q, R any] struct {
	action  *op.Action[Q, R]
	request Q
}

func (s actionSource[Q, R]) body() any      { return s.request }
func (s actionSource[Q, R]) isAction() bool { return true }

func (s actionSource[Q, R]) info() op.Info {
	info := s.action.Info()
	info.Pace = actionPace
	return info
}

func (s actionSource[Q, R]) value(reply rpc.Reply, _ any) (any, error) {
	return op.Decode[R](reply.Body)
}

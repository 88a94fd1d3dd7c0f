package feed

import (
	"context"
	"reflect"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/view"
)

// readWait is how long one wait for a change lasts. Ending it costs the servers nothing.
const readWait = 5 * time.Minute

func newBackoff() pace.Backoff {
	return pace.Backoff{First: 100 * time.Millisecond, Max: 2 * time.Second, Jitter: 0.5}
}

// options reads from the agent's shared copy, which also lets a proxy start while servers are away.
func (s *session) options(datacenter string) view.Options {
	return view.Options{Options: rpc.Options{Token: s.token, Datacenter: datacenter}, Cached: true, Wait: readWait}
}

// read returns the follower of a read. Its answers are what shape makes of each result.
func (s *session) read(read op.AnyRead, datacenter string, request any, shape func(view.Result[any]) (any, error)) follower {
	return func(ctx context.Context, report func(any, error)) {
		var seen rpc.Version
		for backoff := newBackoff(); ctx.Err() == nil; {
			result, err := view.Next(ctx, s.Views, read, s.options(datacenter), request, seen)
			if err != nil {
				report(nil, err)
				seen = rpc.Version{}
				pace.Sleep(ctx, backoff.Next())
				continue
			}
			if !view.SameResult(result.Version, seen) {
				report(shape(result))
			}
			seen = result.Version
			backoff.Reset()
		}
	}
}

func asIs(result view.Result[any]) (any, error) { return result.Value, nil }

// poll returns the follower of something that cannot block.
func poll(interval time.Duration, get func(context.Context) (any, error)) follower {
	return func(ctx context.Context, report func(any, error)) {
		var last any
		for ctx.Err() == nil {
			value, err := get(ctx)
			if err != nil {
				value = nil
			}
			if err != nil || !reflect.DeepEqual(value, last) {
				report(value, err)
			}
			last = value
			pace.Sleep(ctx, interval)
		}
	}
}

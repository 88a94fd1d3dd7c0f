// Package client is the proxy's end of a plan's stream.
package client

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/mesh/plan"
	"muster/internal/model"
)

const (
	// silenceTimeout ends a stream on which not even the empty updates arrive.
	silenceTimeout = 3 * plan.HeartbeatInterval
	// refusalTimeout is how long a proxy that has a plan lets the agent refuse it a new one. An
	// agent that has restarted may not have the registration again yet.
	refusalTimeout = time.Minute
)

// ErrRevoked means that the token has lost its right to the plan. The proxy must stop, since it
// would never hear of a new intention.
var ErrRevoked = errors.New("the proxy's token has lost its rights")

// A Stream gives the updates of one request to the agent.
type Stream interface {
	Recv() (plan.Update, error)
	Close() error
}

// An Opener starts a Stream, which ends with ctx. A refusal, from it or from Recv, has a model.Kind.
type Opener func(ctx context.Context) (Stream, error)

// Follow calls apply with each new plan, and reconnects for as long as the agent is away. It
// returns nil when ctx ends, ErrRevoked, or the agent's refusal: at once if there never was a plan,
// and otherwise once it has lasted for a minute.
func Follow(ctx context.Context, log *slog.Logger, open Opener, apply func(*plan.Plan)) error {
	f := follower{
		log: log, open: open, apply: apply,
		backoff: pace.Backoff{First: 50 * time.Millisecond, Max: time.Second, Jitter: 0.5},
	}
	var lastAccepted time.Time // the end of the last attempt that the agent did not refuse
	for {
		err := f.followOnce(ctx)
		kind := model.KindOf(err)
		if !isRefusal(kind) {
			lastAccepted = time.Now()
		}
		switch {
		case ctx.Err() != nil:
			return nil //nolint:nilerr // the caller ended it
		case f.current != nil && kind == model.ErrDenied:
			return fmt.Errorf("%w: %w", ErrRevoked, err)
		case isRefusal(kind) && (f.current == nil || time.Since(lastAccepted) > refusalTimeout):
			return err
		}
		if err.Error() != f.failure {
			log.Warn("cannot follow the plan; trying again", "keeping_last_plan", f.current != nil, "error", err)
		}
		f.failure = err.Error()
		pace.Sleep(ctx, f.backoff.Next())
	}
}

func isRefusal(kind model.Kind) bool {
	return kind == model.ErrDenied || kind == model.ErrNotFound || kind == model.ErrInvalid || kind == model.ErrUnsupported
}

type follower struct {
	log     *slog.Logger
	open    Opener
	apply   func(*plan.Plan)
	backoff pace.Backoff
	current *plan.Plan
	failure string // the last one logged, until a stream works again
}

// followOnce reads one stream, and returns what ended it.
func (f *follower) followOnce(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(silenceTimeout, func() { cancel(fmt.Errorf("the agent was silent for %s", silenceTimeout)) })
	defer silence.Stop()

	stream, err := f.open(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	for {
		update, err := stream.Recv()
		if err != nil {
			return err
		}
		silence.Reset(silenceTimeout)
		f.receive(update)
	}
}

func (f *follower) receive(update plan.Update) {
	if update.Full {
		f.backoff.Reset()
		if f.failure != "" {
			f.log.Info("following the plan")
		}
		f.failure = ""
	}
	if update.Full && f.current != nil {
		// Keep the parts that are the same, so that a reconnection rebuilds nothing.
		update = plan.Diff(f.current, update.Apply(nil))
	}
	if !update.Empty() {
		f.current = update.Apply(f.current)
		f.apply(f.current)
	}
}

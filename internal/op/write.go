package op

import (
	"context"

	"muster/internal/acl"
	"muster/internal/state"
)

// A Write is one command in the log. It is applied at most once however often
// it is sent.
type Write[Q, R any] struct {
	types[Q, R]
	Name   string
	Public string

	Allow func(*acl.Rights, *state.Snapshot, Q) error
	// Prepare optionally runs on the leader, before the log: it refuses bad input
	// and fills in what must be chosen once, such as IDs.
	Prepare func(*state.Snapshot, Q) (Q, error)
	Command state.Command[Q, R]

	// ToPrimary optionally picks the requests that only the primary datacenter may serve.
	ToPrimary Routing[Q]
	// Timer is the metric that times it, if any. It has Consul's name.
	Timer []string
	// NoRateLimit exempts it from the servers' request limits, as in a Read.
	NoRateLimit bool
}

func write[Q, R any](w Write[Q, R]) *Write[Q, R] { return declare(&w, w.Allow != nil) }

// Change is any Write.
type Change interface {
	Operation
	Submit(ctx context.Context, p state.Proposer, s *state.Snapshot, request any) (any, error)
}

// Info implements Operation.
func (w *Write[Q, R]) Info() Info {
	return Info{Name: w.Name, Public: w.Public, Repeatable: true, Timer: w.Timer, NoRateLimit: w.NoRateLimit}
}

// ForPrimary implements Operation.
func (w *Write[Q, R]) ForPrimary(dc Secondary, request any) (bool, error) {
	return w.ToPrimary.decide(dc, request)
}

// Authorize implements Operation.
func (w *Write[Q, R]) Authorize(rights *acl.Rights, s *state.Snapshot, request any) error {
	if w.Allow == nil {
		return nil
	}
	return w.Allow(rights, s, request.(Q))
}

// Submit implements Change.
func (w *Write[Q, R]) Submit(ctx context.Context, p state.Proposer, s *state.Snapshot, request any) (_ any, err error) {
	arg := request.(Q)
	if w.Prepare != nil {
		if arg, err = w.Prepare(s, arg); err != nil {
			return nil, err
		}
	}
	return w.Command.Submit(ctx, p, arg)
}

package op

import (
	"context"

	"muster/internal/acl"
	"muster/internal/state"
)

// A Write is one command in the log. It is applied at most once however often
// it is sent.
type Write[Q, R any] struct {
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

	Untyped Change // set by write
}

func write[Q, R any](w Write[Q, R]) *Write[Q, R] {
	w.Untyped = &untypedWrite[Q, R]{&w}
	declare(w.Untyped, w.Allow != nil)
	return &w
}

// Info implements Typed.
func (w *Write[Q, R]) Info() Info { return w.Untyped.Info() }

func (*Write[Q, R]) signature(Q, R) {}

// Change is any Write.
type Change interface {
	Operation
	Submit(ctx context.Context, p state.Proposer, s *state.Snapshot, request any) (any, error)
}

type untypedWrite[Q, R any] struct{ write *Write[Q, R] }

func (*untypedWrite[Q, R]) Decode(body any) (any, error) { return Decode[Q](body) }

func (u *untypedWrite[Q, R]) Info() Info {
	return Info{Name: u.write.Name, Public: u.write.Public, Repeatable: true, Timer: u.write.Timer, NoRateLimit: u.write.NoRateLimit}
}

func (u *untypedWrite[Q, R]) ForPrimary(dc Secondary, request any) (bool, error) {
	return decide(u.write.ToPrimary, dc, request)
}

func (u *untypedWrite[Q, R]) Authorize(rights *acl.Rights, s *state.Snapshot, request any) error {
	if u.write.Allow == nil {
		return nil
	}
	return u.write.Allow(rights, s, request.(Q))
}

func (u *untypedWrite[Q, R]) Submit(ctx context.Context, p state.Proposer, s *state.Snapshot, request any) (_ any, err error) {
	arg := request.(Q)
	if u.write.Prepare != nil {
		if arg, err = u.write.Prepare(s, arg); err != nil {
			return nil, err
		}
	}
	return u.write.Command.Submit(ctx, p, arg)
}

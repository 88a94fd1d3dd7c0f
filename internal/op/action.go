package op

import (
	"muster/internal/acl"
	"muster/internal/state"
)

// An Action is an operation that needs more of a server than its state. Package
// server has its handler.
type Action[Q, R any] struct {
	Name   string
	Public string

	Allow func(*acl.Rights, *state.Snapshot, Q) error
	// Filter drops from the reply what the caller may not see, as in a Read.
	Filter func(*acl.Rights, R) (R, bool)

	ReadOnly  bool // changes nothing, so the caller's consistency mode applies
	AnyServer bool // served by whichever server receives it, leader or not
	// Repeatable says that running it twice does no harm: it is idempotent, or its
	// only effect is one command proposed through its call.
	Repeatable bool

	// ToPrimary optionally picks the requests that only the primary datacenter may serve.
	ToPrimary Routing[Q]
	// Timer is the metric that times it, if any. It has Consul's name.
	Timer []string
	// NoRateLimit exempts it from the servers' request limits, as in a Read.
	NoRateLimit bool
	// NoAudit keeps it out of the audit log, unless it is denied.
	NoAudit bool
	// Diagnostic has it answered even by a server that refuses all other requests, so that
	// an operator can find out why.
	Diagnostic bool

	Untyped Operation // set by action
}

func action[Q, R any](a Action[Q, R]) *Action[Q, R] {
	a.Untyped = &untypedAction[Q, R]{&a}
	declare(a.Untyped, a.Allow != nil || a.Filter != nil)
	return &a
}

// Info implements Typed.
func (a *Action[Q, R]) Info() Info { return a.Untyped.Info() }

func (*Action[Q, R]) signature(Q, R) {}

type untypedAction[Q, R any] struct{ action *Action[Q, R] }

func (*untypedAction[Q, R]) Decode(body any) (any, error) { return Decode[Q](body) }

func (u *untypedAction[Q, R]) Info() Info {
	return Info{
		Name: u.action.Name, Public: u.action.Public,
		ReadOnly: u.action.ReadOnly, AnyServer: u.action.AnyServer, Repeatable: u.action.Repeatable || u.action.ReadOnly,
		Timer: u.action.Timer, NoRateLimit: u.action.NoRateLimit, NoAudit: u.action.NoAudit, Diagnostic: u.action.Diagnostic,
	}
}

func (u *untypedAction[Q, R]) ForPrimary(dc Secondary, request any) (bool, error) {
	return decide(u.action.ToPrimary, dc, request)
}

func (u *untypedAction[Q, R]) Authorize(rights *acl.Rights, s *state.Snapshot, request any) error {
	if u.action.Allow == nil {
		return nil
	}
	return u.action.Allow(rights, s, request.(Q))
}

package op

import (
	"muster/internal/acl"
	"muster/internal/state"
)

// An Action is an operation that needs more of a server than its state. Package
// server has its handler.
type Action[Q, R any] struct {
	types[Q, R]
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
}

func action[Q, R any](a Action[Q, R]) *Action[Q, R] {
	return declare(&a, a.Allow != nil || a.Filter != nil)
}

// Info implements Operation.
func (a *Action[Q, R]) Info() Info {
	return Info{
		Name: a.Name, Public: a.Public,
		ReadOnly: a.ReadOnly, AnyServer: a.AnyServer, Repeatable: a.Repeatable || a.ReadOnly,
		Timer: a.Timer, NoRateLimit: a.NoRateLimit, NoAudit: a.NoAudit, Diagnostic: a.Diagnostic,
	}
}

// ForPrimary implements Operation.
func (a *Action[Q, R]) ForPrimary(dc Secondary, request any) (bool, error) {
	return a.ToPrimary.decide(dc, request)
}

// Authorize implements Operation.
func (a *Action[Q, R]) Authorize(rights *acl.Rights, s *state.Snapshot, request any) error {
	if a.Allow == nil {
		return nil
	}
	return a.Allow(rights, s, request.(Q))
}

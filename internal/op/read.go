package op

import (
	"time"

	"muster/internal/acl"
	"muster/internal/state"
)

// A Read is a function of a state snapshot. It can block, be served stale and be
// cached with no further code. It needs Allow, Filter, RunAs or Public.
type Read[Q, R any] struct {
	Name   string
	Public string

	// Topic names the result. Its index must rise whenever Run's reply changes.
	Topic func(Q) state.Topic
	// Topics replaces Topic for a result that depends on several. The result's index is
	// the highest of theirs, and a change to any of them wakes its watchers. List the topic
	// of every record that Run looks up, also of those that are absent or only point to
	// others. Then whatever changes the list also raises the index.
	Topics func(*state.Snapshot, Q) []state.Topic
	// Pace is the least time between two results for watchers, for a read that is costly.
	Pace time.Duration
	// Allow refuses the whole request.
	Allow func(*acl.Rights, Q) error
	Run   func(*state.Snapshot, Q) (R, error)
	// Filter drops what the caller may not see, and reports whether it dropped
	// any. It is skipped while ACLs are off.
	Filter func(*acl.Rights, R) (R, bool)
	// RunAs is Run and Filter in one, for a result that must be filtered as it is built.
	RunAs func(*state.Snapshot, *acl.Rights, Q) (reply R, filtered bool, err error)

	// Delta optionally gives only what changed after an index, or false if it no
	// longer can. Its reply is filtered like Run's.
	Delta func(s *state.Snapshot, request Q, since uint64) (R, bool)
	// Patch applies a delta to an earlier reply, changing neither.
	Patch func(earlier, delta R) R

	// ToPrimary optionally picks the requests that only the primary datacenter can answer.
	ToPrimary Routing[Q]
	// NoRateLimit exempts it from the servers' request limits, so that an overloaded
	// cluster can still be inspected and repaired.
	NoRateLimit bool
	// AllowsUnverified serves it even while the anonymous token cannot be checked. Other
	// guarded reads fail then, since their empty result would say that nothing exists.
	AllowsUnverified bool
	// IgnoresCacheControl has ?cached answered from the agent's copy at any age, as
	// Consul does for the reads that it refreshes in the background.
	IgnoresCacheControl bool

	Untyped AnyRead // set by read
}

func read[Q, R any](r Read[Q, R]) *Read[Q, R] {
	if (r.Topic == nil) == (r.Topics == nil) {
		panic("op: " + r.Name + " must have either Topic or Topics")
	}
	r.Untyped = Untyped(&r)
	declare(r.Untyped, r.Allow != nil || r.Filter != nil || r.RunAs != nil)
	return &r
}

// Info implements Typed.
func (r *Read[Q, R]) Info() Info { return r.Untyped.Info() }

func (*Read[Q, R]) signature(Q, R) {}

// AnyRead is any Read.
type AnyRead interface {
	Operation
	// TopicsOf returns the topics that the result depends on in a state.
	TopicsOf(s *state.Snapshot, request any) []state.Topic
	// Answer runs the read. If since is not 0 the caller holds the result at that
	// index, and may get a delta.
	Answer(s *state.Snapshot, rights *acl.Rights, request any, since uint64) (Answer, error)
	// Result returns the result in the body of a reply. For a delta it needs the earlier one.
	Result(body any, delta bool, earlier any) (any, error)
}

// Answer is the reply to an AnyRead.
type Answer struct {
	Reply    any
	Delta    bool
	Filtered bool
}

// Untyped hides the types of a read.
func Untyped[Q, R any](r *Read[Q, R]) AnyRead { return &untypedRead[Q, R]{r} }

type untypedRead[Q, R any] struct{ read *Read[Q, R] }

func (*untypedRead[Q, R]) Decode(body any) (any, error) { return Decode[Q](body) }

func (u *untypedRead[Q, R]) Info() Info {
	return Info{
		Name: u.read.Name, Public: u.read.Public, ReadOnly: true, Repeatable: true, Pace: u.read.Pace,
		NoRateLimit: u.read.NoRateLimit, AllowsUnverified: u.read.AllowsUnverified,
		IgnoresCacheControl: u.read.IgnoresCacheControl,
	}
}

func (u *untypedRead[Q, R]) ForPrimary(dc Secondary, request any) (bool, error) {
	return decide(u.read.ToPrimary, dc, request)
}

func (u *untypedRead[Q, R]) Authorize(rights *acl.Rights, _ *state.Snapshot, request any) error {
	if u.read.Allow == nil {
		return nil
	}
	return u.read.Allow(rights, request.(Q))
}

func (u *untypedRead[Q, R]) TopicsOf(s *state.Snapshot, request any) []state.Topic {
	if u.read.Topics != nil {
		return u.read.Topics(s, request.(Q))
	}
	return []state.Topic{u.read.Topic(request.(Q))}
}

func (u *untypedRead[Q, R]) Answer(s *state.Snapshot, rights *acl.Rights, request any, since uint64) (answer Answer, err error) {
	var reply R
	if since != 0 && u.read.Delta != nil {
		reply, answer.Delta = u.read.Delta(s, request.(Q), since)
	}
	switch {
	case answer.Delta:
	case u.read.RunAs != nil:
		reply, answer.Filtered, err = u.read.RunAs(s, rights, request.(Q))
	default:
		reply, err = u.read.Run(s, request.(Q))
	}
	if err != nil {
		return Answer{}, err
	}
	if u.read.Filter != nil && rights != acl.Unrestricted {
		var dropped bool
		reply, dropped = u.read.Filter(rights, reply)
		answer.Filtered = answer.Filtered || dropped
	}
	answer.Reply = reply
	return answer, nil
}

func (u *untypedRead[Q, R]) Result(body any, delta bool, earlier any) (any, error) {
	value, err := Decode[R](body)
	if base, held := earlier.(R); err == nil && delta && held {
		value = u.read.Patch(base, value)
	}
	return value, err
}

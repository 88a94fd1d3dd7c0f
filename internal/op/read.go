package op

import (
	"time"

	"muster/internal/acl"
	"muster/internal/state"
)

// A Read is a function of a state snapshot. It can block, be served stale and be
// cached with no further code. It needs Allow, Filter, RunAs or Public.
type Read[Q, R any] struct {
	types[Q, R]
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
}

func read[Q, R any](r Read[Q, R]) *Read[Q, R] {
	if (r.Topic == nil) == (r.Topics == nil) {
		panic("op: " + r.Name + " must have either Topic or Topics")
	}
	return declare(&r, r.Allow != nil || r.Filter != nil || r.RunAs != nil)
}

// AnyRead is any Read.
type AnyRead interface {
	Operation
	// TopicsOf returns the topics that the result depends on in a state.
	TopicsOf(s *state.Snapshot, request any) []state.Topic
	// Answer runs the read. If since is not 0 the caller holds the result at that
	// index, and may get a delta.
	Answer(s *state.Snapshot, rights *acl.Rights, request any, since uint64) (Answer, error)
}

// Answer is the reply to an AnyRead.
type Answer struct {
	Reply    any
	Delta    bool
	Filtered bool
}

// Info implements Operation.
func (r *Read[Q, R]) Info() Info {
	return Info{
		Name: r.Name, Public: r.Public, ReadOnly: true, Repeatable: true, Pace: r.Pace,
		NoRateLimit: r.NoRateLimit, AllowsUnverified: r.AllowsUnverified,
	}
}

// ForPrimary implements Operation.
func (r *Read[Q, R]) ForPrimary(dc Secondary, request any) (bool, error) {
	return r.ToPrimary.decide(dc, request)
}

// Authorize implements Operation.
func (r *Read[Q, R]) Authorize(rights *acl.Rights, _ *state.Snapshot, request any) error {
	if r.Allow == nil {
		return nil
	}
	return r.Allow(rights, request.(Q))
}

// TopicsOf implements AnyRead.
func (r *Read[Q, R]) TopicsOf(s *state.Snapshot, request any) []state.Topic {
	if r.Topics != nil {
		return r.Topics(s, request.(Q))
	}
	return []state.Topic{r.Topic(request.(Q))}
}

// Answer implements AnyRead.
func (r *Read[Q, R]) Answer(s *state.Snapshot, rights *acl.Rights, request any, since uint64) (answer Answer, err error) {
	var reply R
	if since != 0 && r.Delta != nil {
		reply, answer.Delta = r.Delta(s, request.(Q), since)
	}
	switch {
	case answer.Delta:
	case r.RunAs != nil:
		reply, answer.Filtered, err = r.RunAs(s, rights, request.(Q))
	default:
		reply, err = r.Run(s, request.(Q))
	}
	if err != nil {
		return Answer{}, err
	}
	if r.Filter != nil && rights != acl.Unrestricted {
		reply, answer.Filtered = r.Filter(rights, reply)
	}
	answer.Reply = reply
	return answer, nil
}

package op

import (
	"cmp"

	"muster/internal/acl"
	"muster/internal/mesh/entry"
	"muster/internal/mesh/intention"
	"muster/internal/model"
	"muster/internal/state"
)

// ListIntentions reads every intention.
var ListIntentions = read(Read[None, []intention.Intention]{
	Name:  "Intention.List",
	Topic: func(None) state.Topic { return state.EntryKindTopic(entry.KindServiceIntentions) },
	Run:   func(s *state.Snapshot, _ None) ([]intention.Intention, error) { return s.Entries().Intentions(), nil },
	Filter: func(rights *acl.Rights, all []intention.Intention) ([]intention.Intention, bool) {
		return visible(all, func(i intention.Intention) bool { return mayReadIntention(rights, i.Source(), i.Destination) == nil })
	},
})

// GetIntention reads one intention. The reply is nil if it is missing.
var GetIntention = read(Read[state.IntentionRef, *intention.Intention]{
	Name: "Intention.Get",
	Topics: func(s *state.Snapshot, ref state.IntentionRef) []state.Topic {
		entries := s.Entries()
		entries.Intention(ref)
		return entries.Topics()
	},
	RunAs: func(s *state.Snapshot, rights *acl.Rights, ref state.IntentionRef) (*intention.Intention, bool, error) {
		found := s.Entries().Intention(ref)
		switch {
		case found != nil:
			ref.Source, ref.Destination = found.Source(), found.Destination
		case ref.ID != "":
			return nil, false, nil
		}
		if err := mayReadIntention(rights, ref.Source, ref.Destination); err != nil {
			if ref.ID != "" { // the usual error would name the destination
				err = model.ErrDenied.Errorf("Permission denied: the token lacks permission 'intention:read' on the intention's services")
			}
			return nil, false, err
		}
		return found, false, nil
	},
})

// mayReadIntention allows those who may read the intentions of either end. A peer's service
// is not the local one of that name, and the source "*" is nobody's own.
func mayReadIntention(rights *acl.Rights, source intention.Source, destination string) error {
	if source.Peer == "" && source.Name != intention.Wildcard && rights.Allows(acl.Intentions, source.Name, acl.Read) {
		return nil
	}
	return rights.Require(acl.Intentions, destination, acl.Read)
}

// IntentionMatchRequest asks for the intentions that apply to services as destinations, or as sources.
type IntentionMatchRequest struct {
	BySource bool
	Names    []string
}

func (q IntentionMatchRequest) match(entries *state.EntryReader) [][]intention.Intention {
	matches := make([][]intention.Intention, len(q.Names))
	for at, name := range q.Names {
		if q.BySource {
			matches[at] = entries.IntentionsFrom(name)
		} else {
			matches[at] = entries.IntentionsTo(name)
		}
	}
	return matches
}

// IntentionMatch reads a list for each name, in the order in which its intentions are tried.
var IntentionMatch = read(Read[IntentionMatchRequest, [][]intention.Intention]{
	Name: "Intention.Match",
	Topics: func(s *state.Snapshot, q IntentionMatchRequest) []state.Topic {
		entries := s.Entries()
		q.match(entries)
		return entries.Topics()
	},
	Allow: func(rights *acl.Rights, q IntentionMatchRequest) error {
		for _, name := range q.Names {
			if err := rights.Require(acl.Intentions, name, acl.Read); err != nil {
				return err
			}
		}
		return nil
	},
	RunAs: func(s *state.Snapshot, rights *acl.Rights, q IntentionMatchRequest) ([][]intention.Intention, bool, error) {
		for _, name := range q.Names {
			if err := allowReadOfStored(rights, s, name, entry.KindServiceIntentions); err != nil && !q.BySource {
				return nil, false, err
			}
		}
		return q.match(s.Entries()), false, nil
	},
	IgnoresCacheControl: true,
})

// IntentionRules reads all that decides who may reach the named service.
var IntentionRules = read(Read[string, intention.Rules]{
	Name:   "Intention.Rules",
	Topics: intentionRulesTopics,
	Allow:  func(rights *acl.Rights, name string) error { return rights.Require(acl.Intentions, name, acl.Read) },
	RunAs: func(s *state.Snapshot, rights *acl.Rights, name string) (intention.Rules, bool, error) {
		if err := allowReadOfStored(rights, s, name, entry.KindServiceIntentions); err != nil {
			return intention.Rules{}, false, err
		}
		return IntentionRulesIn(s, rights, name), false, s.RequireMesh()
	},
	IgnoresCacheControl: true,
})

// IntentionRulesIn returns a destination's rules, and checks no permission. The rights only
// tell the ACLs' default policy.
func IntentionRulesIn(s *state.Snapshot, rights *acl.Rights, destination string) intention.Rules {
	return intention.RulesFor(s.Entries(), destination, s.AllowsByDefault(rights.Defaults().Allow))
}

func intentionRulesTopics(_ *state.Snapshot, destination string) []state.Topic {
	return []state.Topic{
		state.EntryTopic(entry.Key{Kind: entry.KindServiceIntentions, Name: destination}),
		state.EntryTopic(entry.Key{Kind: entry.KindServiceIntentions, Name: intention.Wildcard}),
		state.IntentionDefaultTopic(),
	}
}

// IntentionVerdict says whether a connection is allowed, and nothing about the intentions.
type IntentionVerdict struct {
	Allowed   bool
	ByDefault bool // no intention covers it
}

// CheckIntention decides for a connection between the two services of a reference.
var CheckIntention = read(Read[state.IntentionRef, IntentionVerdict]{
	Name: "Intention.Check",
	Topics: func(s *state.Snapshot, q state.IntentionRef) []state.Topic {
		return intentionRulesTopics(s, q.Destination)
	},
	Allow: func(rights *acl.Rights, q state.IntentionRef) error {
		return rights.Require(acl.Service, q.Destination, acl.Read)
	},
	RunAs: func(s *state.Snapshot, rights *acl.Rights, q state.IntentionRef) (IntentionVerdict, bool, error) {
		// The verdict is for whoever may read the service, so that is asked of the entry's spelling too.
		if own := entry.Get[*entry.ServiceIntentions](s.Entries(), q.Destination); own != nil {
			if err := rights.Require(acl.Service, own.Name, acl.Read); err != nil {
				return IntentionVerdict{}, false, err
			}
		}
		policy, err := intention.Compile(IntentionRulesIn(s, rights, q.Destination).About(q.Source), intention.Normalization{})
		decision := policy.Connection(q.Source)
		return IntentionVerdict{Allowed: decision.Allowed, ByDefault: decision.Cause == intention.CauseDefault}, false, cmp.Or(err, s.RequireMesh())
	},
})

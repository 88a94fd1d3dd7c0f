package op

import (
	"cmp"
	"slices"

	"github.com/google/uuid"

	"muster/internal/acl"
	"muster/internal/mesh/entry"
	"muster/internal/model"
	"muster/internal/state"
)

// SetIntention creates or replaces one intention, and returns its ID if it has one.
var SetIntention = write(Write[state.IntentionWrite, string]{
	Name: "Intention.Set",
	Allow: func(rights *acl.Rights, s *state.Snapshot, w state.IntentionWrite) error {
		written, err := soleIntention(w)
		if err != nil { // it names no destination
			return cmp.Or(rights.Require(acl.Intentions, entry.Wildcard, acl.Write), err)
		}
		if w.Replaces != nil {
			if err := mayChangeIntention(rights, s, *w.Replaces); err != nil {
				return err
			}
		}
		return mayChangeIntention(rights, s, state.IntentionRef{Destination: written.Name})
	},
	Prepare:   prepareIntention,
	Command:   state.SetIntention,
	ToPrimary: always[state.IntentionWrite],
	Timer:     []string{"intention", "apply"},
})

// DeleteIntention removes one intention.
var DeleteIntention = write(Write[state.IntentionRef, bool]{
	Name:      "Intention.Delete",
	Allow:     mayChangeIntention,
	Prepare:   withDestination,
	Command:   state.DeleteIntention,
	ToPrimary: always[state.IntentionRef],
	Timer:     []string{"intention", "apply"},
})

func soleIntention(w state.IntentionWrite) (*entry.ServiceIntentions, error) {
	written, ok := w.Entry.Entry().(*entry.ServiceIntentions)
	if !ok || len(written.Sources) != 1 || written.Sources[0] == nil {
		return nil, model.ErrInvalid.Errorf("an intention must have exactly one source")
	}
	return written, nil
}

// withDestination completes a reference by ID, so that apply can tell if the intention has moved.
// If it is missing, apply says so, or recalls the outcome of a request that was sent again.
func withDestination(s *state.Snapshot, ref state.IntentionRef) (state.IntentionRef, error) {
	if ref.ID != "" {
		ref.Destination = ""
		if found := s.Entries().Intention(ref); found != nil {
			ref.Destination = found.Destination
		}
	}
	return ref, nil
}

// mayChangeIntention needs the destination's permission, and does not name a destination that only an ID led to.
func mayChangeIntention(rights *acl.Rights, s *state.Snapshot, ref state.IntentionRef) error {
	if ref.ID != "" {
		found := s.Entries().Intention(ref)
		if found == nil && rights.AllowsAny(acl.Intentions, acl.Write) || found != nil && rights.Allows(acl.Intentions, found.Destination, acl.Write) {
			return nil
		}
		return model.ErrDenied.Errorf("Permission denied: the token lacks permission 'intention:write' on the intention's destination")
	}
	key := entry.Key{Kind: entry.KindServiceIntentions, Name: ref.Destination}
	return cmp.Or(entry.AllowChange(rights, key), allowChangeOfStored(rights, s, key))
}

func prepareIntention(s *state.Snapshot, w state.IntentionWrite) (state.IntentionWrite, error) {
	written, err := soleIntention(w)
	if err != nil {
		return w, err
	}
	source := *written.Sources[0]
	source.LegacyID = ""
	if w.Create {
		source.LegacyID, w.Replaces = uuid.NewString(), nil
	}
	if w.Replaces != nil {
		replaces, _ := withDestination(s, *w.Replaces) // it cannot fail
		w.Replaces = &replaces
	}
	prepared := &entry.ServiceIntentions{Header: entry.Header{Kind: written.Kind, Name: written.Name}, Sources: []*entry.SourceIntention{&source}}
	if w.Entry, err = entry.Prepare(prepared); err != nil {
		return w, err
	}
	return w, checkRegexesWith(s, prepared.Name, &source)
}

// checkRegexesWith applies the limits on a whole entry to a destination's, with a source added or replaced.
func checkRegexesWith(s *state.Snapshot, destination string, source *entry.SourceIntention) error {
	stored := entry.Get[*entry.ServiceIntentions](s.Entries(), destination)
	if stored == nil || len(source.Permissions) == 0 {
		return nil
	}
	others := slices.DeleteFunc(slices.Clone(stored.Sources), func(other *entry.SourceIntention) bool {
		return other.Name == source.Name && other.Peer == source.Peer
	})
	if err := entry.CheckRegexTotals(&entry.ServiceIntentions{Sources: append(others, source)}); err != nil {
		return model.ErrInvalid.Errorf("Invalid %s: %w", stored.Key(), err)
	}
	return nil
}

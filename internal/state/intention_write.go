package state

import (
	"slices"
	"strings"

	"muster/internal/mesh/entry"
	"muster/internal/mesh/intention"
	"muster/internal/model"
)

// IntentionWrite changes one source of a service-intentions entry, and leaves the others alone.
type IntentionWrite struct {
	// Entry is a valid service-intentions entry with that one source.
	Entry *entry.Record
	// Create refuses to replace an intention. The source has the new one's ID.
	Create bool
	// Replaces is the intention that is updated by its ID, with the destination for which
	// the caller was authorised.
	Replaces *IntentionRef
}

// SetIntention stores an intention, and returns its ID if it has one.
var SetIntention = commandAt(2, "intention.set", func(tx *Mutation, w IntentionWrite) (string, error) {
	written, ok := w.Entry.Entry().(*entry.ServiceIntentions)
	if !ok || len(written.Sources) != 1 {
		return "", model.ErrInvalid.Errorf("an intention must have exactly one source")
	}
	source := *written.Sources[0]
	ref := IntentionRef{Source: intention.Source{Name: source.Name, Peer: source.Peer}, Destination: written.Name}
	existing := tx.Entries().Intention(ref)
	old := existing
	if w.Replaces != nil {
		var err error
		if old, err = tx.intentionByID(*w.Replaces); err != nil {
			return "", err
		}
	}
	if existing != nil && (w.Create || existing.LegacyID != old.LegacyID) {
		return "", model.ErrFailed.Errorf("duplicate intention found: %s", existing)
	}
	tx.stampIntention(&source, old)
	if old != nil && !strings.EqualFold(old.Destination, written.Name) {
		if err := tx.removeSource(old); err != nil {
			return "", err
		}
		old = nil
	}
	e, err := tx.editableIntentions(written.Name)
	if err != nil {
		return "", err
	}
	if old == nil {
		e.Sources = append(e.Sources, &source)
	} else {
		e.Sources[slices.IndexFunc(e.Sources, bySource(old.Source()))] = &source
	}
	return source.LegacyID, tx.putIntentions(e)
})

// DeleteIntention removes an intention. One that is named by its services may be missing.
var DeleteIntention = commandAt(2, "intention.delete", func(tx *Mutation, ref IntentionRef) (bool, error) {
	old := tx.Entries().Intention(ref)
	if ref.ID != "" {
		var err error
		if old, err = tx.intentionByID(ref); err != nil {
			return false, err
		}
	}
	if old == nil {
		return true, nil
	}
	return true, tx.removeSource(old)
})

// intentionByID fails if the intention has moved since the caller was authorised for its destination.
func (tx *Mutation) intentionByID(ref IntentionRef) (*intention.Intention, error) {
	found := tx.Entries().Intention(ref)
	switch {
	case found == nil:
		return nil, model.ErrNotFound.Errorf("Cannot modify non-existent intention: %q", ref.ID)
	case !strings.EqualFold(found.Destination, ref.Destination):
		return nil, model.ErrConflict.Errorf("the intention %q has just changed its destination", ref.ID)
	}
	return found, nil
}

// stampIntention keeps the ID of the intention that a source replaces, and dates one that has an ID.
func (tx *Mutation) stampIntention(source *entry.SourceIntention, old *intention.Intention) {
	now := tx.now.UTC()
	source.LegacyCreateTime, source.LegacyUpdateTime = nil, nil
	switch {
	case old != nil && old.LegacyID != "":
		source.LegacyID, source.LegacyCreateTime, source.LegacyUpdateTime = old.LegacyID, old.LegacyCreateTime, &now
	case source.LegacyID != "":
		source.LegacyCreateTime, source.LegacyUpdateTime = &now, &now
	}
}

// editableIntentions returns a copy of a destination's entry, or a new entry.
func (tx *Mutation) editableIntentions(destination string) (*entry.ServiceIntentions, error) {
	stored := tx.Entries().Record(intentionsKey(destination))
	if stored == nil {
		return &entry.ServiceIntentions{Header: entry.Header{Kind: entry.KindServiceIntentions, Name: destination}}, nil
	}
	copied, err := stored.Copy()
	e, _ := copied.(*entry.ServiceIntentions)
	return e, err
}

// putIntentions stores an entry whose sources are each valid. Validating them again would
// parse all their regular expressions in apply.
func (tx *Mutation) putIntentions(e *entry.ServiceIntentions) error {
	record, err := entry.NewRecord(e)
	if err == nil {
		_, err = tx.putEntry(record)
	}
	return err
}

// removeSource also deletes an entry that has no rule left.
func (tx *Mutation) removeSource(old *intention.Intention) error {
	e, err := tx.editableIntentions(old.Destination)
	if err != nil {
		return err
	}
	e.Sources = slices.DeleteFunc(e.Sources, bySource(old.Source()))
	if len(e.Sources) == 0 && e.JWT == nil {
		return tx.deleteEntry(intentionsKey(e.Name))
	}
	return tx.putIntentions(e)
}

// Referrers lets a service-intentions entry check that no other has one of its IDs.
func (c entryChange) Referrers(target entry.Key, kind entry.Kind) []*entry.Record {
	return c.state.referrers(referrersPrefix(target, kind))
}

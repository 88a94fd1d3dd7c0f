package state

import (
	"slices"

	"muster/internal/mesh/entry"
	"muster/internal/mesh/intention"
)

// IntentionsTo returns the intentions that apply to a destination, in the order in which they are tried.
func (r *EntryReader) IntentionsTo(destination string) []intention.Intention {
	found := intentionsIn(r.Record(intentionsKey(intention.Wildcard)))
	if destination != intention.Wildcard {
		found = append(found, intentionsIn(r.Record(intentionsKey(destination)))...)
	}
	intention.Sort(found)
	return found
}

// IntentionsFrom returns the intentions that cover a service of this cluster as a source, in order.
func (r *EntryReader) IntentionsFrom(source string) (found []intention.Intention) {
	for _, name := range slices.Compact([]string{source, intention.Wildcard}) {
		for _, record := range r.Referrers(entry.IntentionSourceKey(name), entry.KindServiceIntentions) {
			if i := intentionIn(record, bySource(intention.Source{Name: name})); i != nil {
				found = append(found, *i)
			}
		}
	}
	intention.Sort(found)
	return found
}

// Intentions returns every intention, in order.
func (r *EntryReader) Intentions() (all []intention.Intention) {
	for _, record := range r.OfKind(entry.KindServiceIntentions) {
		all = append(all, intentionsIn(record)...)
	}
	intention.Sort(all)
	return all
}

// IntentionRef names one intention, by its ID or else by its two services.
type IntentionRef struct {
	ID          string
	Source      intention.Source
	Destination string
}

// Intention returns the intention that is named, or nil.
func (r *EntryReader) Intention(ref IntentionRef) *intention.Intention {
	if ref.ID == "" {
		return intentionIn(r.Record(intentionsKey(ref.Destination)), bySource(ref.Source))
	}
	for _, record := range r.Referrers(entry.IntentionIDKey(ref.ID), entry.KindServiceIntentions) {
		return intentionIn(record, func(source *entry.SourceIntention) bool { return source.LegacyID == ref.ID })
	}
	return nil
}

func intentionsKey(destination string) entry.Key {
	return entry.Key{Kind: entry.KindServiceIntentions, Name: destination}
}

func bySource(wanted intention.Source) func(*entry.SourceIntention) bool {
	return func(source *entry.SourceIntention) bool {
		return source.Name == wanted.Name && source.Peer == wanted.Peer
	}
}

func intentionsIn(record *entry.Record) []intention.Intention {
	if record == nil {
		return nil
	}
	return intention.Of(record.Entry().(*entry.ServiceIntentions), record.Indexes)
}

func intentionIn(record *entry.Record, wanted func(*entry.SourceIntention) bool) *intention.Intention {
	if record == nil {
		return nil
	}
	e := record.Entry().(*entry.ServiceIntentions)
	at := slices.IndexFunc(e.Sources, wanted)
	if at < 0 {
		return nil
	}
	return new(intention.New(e, e.Sources[at], record.Indexes))
}

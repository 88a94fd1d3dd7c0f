package state

import (
	"slices"

	"muster/internal/mesh/entry"
)

// EntryTopic is the topic of one entry, whether it exists or not.
func EntryTopic(key entry.Key) Topic { return Topic{"config.entry", key.ID()} }

// EntryKindTopic is the topic of all the entries of a kind.
func EntryKindTopic(kind entry.Kind) Topic { return Topic{"config.kind", string(kind)} }

// referrersTopic changes with any entry of a kind that refers, or referred, to a target.
func referrersTopic(target entry.Key, kind entry.Kind) Topic {
	return Topic{"config.referrers", referrersPrefix(target, kind)}
}

// EntriesOfKind returns the records of a kind, by name.
func (s *Snapshot) EntriesOfKind(kind entry.Kind) []*entry.Record {
	return ConfigEntries.records.values(s, entry.Key{Kind: kind}.ID())
}

// An EntryReader is an entry.Source that remembers what it was asked, so that a result
// computed through it can name its topics. It is for one goroutine.
type EntryReader struct {
	state   *Snapshot
	topics  []Topic
	asked   map[Topic]bool
	records []*entry.Record
	found   map[*entry.Record]bool
}

// Entries returns a new reader of the configuration entries.
func (s *Snapshot) Entries() *EntryReader {
	return &EntryReader{state: s, asked: map[Topic]bool{}, found: map[*entry.Record]bool{}}
}

// Topics returns the topics of all that was looked up, found or not.
func (r *EntryReader) Topics() []Topic { return slices.Clip(r.topics) }

// Records returns every record that was found, once each.
func (r *EntryReader) Records() []*entry.Record { return slices.Clip(r.records) }

func (r *EntryReader) remember(topic Topic, records ...*entry.Record) {
	if r.asked[topic] {
		return
	}
	r.asked[topic], r.topics = true, append(r.topics, topic)
	for _, record := range records {
		if record != nil && !r.found[record] {
			r.found[record], r.records = true, append(r.records, record)
		}
	}
}

// Entry implements entry.Source.
func (r *EntryReader) Entry(key entry.Key) entry.Entry { return r.Record(key).Entry() }

// Record returns the record with a key, or nil.
func (r *EntryReader) Record(key entry.Key) *entry.Record {
	record := ConfigEntries.Get(r.state, key.ID())
	r.remember(EntryTopic(key), record)
	return record
}

// OfKind returns the records of a kind, by name.
func (r *EntryReader) OfKind(kind entry.Kind) []*entry.Record {
	records := r.state.EntriesOfKind(kind)
	r.remember(EntryKindTopic(kind), records...)
	return records
}

// Referrers returns the records of a kind that have a target among their References, by name.
func (r *EntryReader) Referrers(target entry.Key, kind entry.Kind) []*entry.Record {
	records := r.state.referrers(referrersPrefix(target, kind))
	r.remember(referrersTopic(target, kind), records...)
	return records
}

func (s *Snapshot) referrers(prefix string) (records []*entry.Record) {
	for _, id := range entryReferences.scan(s, prefix) {
		records = append(records, ConfigEntries.Get(s, id))
	}
	return records
}

package state

import (
	"cmp"

	"muster/internal/mesh/entry"
	"muster/internal/model"
)

// ConfigEntries holds the configuration entries of every kind, by the ID of their key.
var ConfigEntries = newCollection(schema[entry.Record]{
	table: "config.entries", command: "config.entry", level: 2, noun: "config entry", topic: Topic{"config.entries", ""},
	id:         func(r *entry.Record) *string { return &r.ID },
	indexes:    func(r *entry.Record) *model.Indexes { return &r.Indexes },
	replicated: true, ordered: true, ownCommands: true,
	equal:   (*entry.Record).Same,
	changed: (*Mutation).indexEntry,
	history: recordHistory[entry.Record]{
		kind:   model.EntrySubject,
		secret: func(r *entry.Record) bool { return r.Key().Kind == entry.KindInlineCertificate },
	},
})

// EntryWrite stores a valid entry.
type EntryWrite struct {
	Record entry.Record
	CAS    *uint64 // the ModifyIndex that the stored entry must have, or 0 if there must be none
}

// EntryOutcome is the result of an EntryWrite.
type EntryOutcome struct {
	Written bool // false if the check-and-set failed
	// Unresolved says why the entry has no effect yet, if it waits for another.
	Unresolved string
}

// Warnings returns all that the writer of an entry should be told.
func (o EntryOutcome) Warnings(written entry.Entry) []string {
	if o.Unresolved == "" {
		return written.Warnings()
	}
	return append(written.Warnings(), "it does not work yet: "+o.Unresolved)
}

// SetEntry fails with model.ErrInvalid if the entry does not fit the others.
var SetEntry = commandAt(2, "config.entry.set", func(tx *Mutation, w EntryWrite) (EntryOutcome, error) {
	if w.Record.Entry() == nil {
		return EntryOutcome{}, model.ErrInvalid.Errorf("the config entry is missing")
	}
	if w.CAS != nil && *w.CAS != ConfigEntries.Indexes(tx.Snapshot, w.Record.ID).ModifyIndex {
		return EntryOutcome{}, nil
	}
	unresolved, err := tx.putEntry(&w.Record)
	return EntryOutcome{Written: err == nil, Unresolved: string(unresolved)}, err
})

// EntryDelete removes an entry.
type EntryDelete struct {
	Key entry.Key
	CAS *uint64 // the ModifyIndex that the entry must have
}

// DeleteEntry returns false if the check-and-set failed. A missing entry is no error, but
// one that another needs is model.ErrInvalid.
var DeleteEntry = commandAt(2, "config.entry.delete", func(tx *Mutation, d EntryDelete) (bool, error) {
	if d.CAS != nil && (*d.CAS == 0 || *d.CAS != ConfigEntries.Indexes(tx.Snapshot, d.Key.ID()).ModifyIndex) {
		return false, nil
	}
	err := tx.deleteEntry(d.Key)
	return err == nil, err
})

// putEntry stores a valid entry, unless it does not fit the others.
func (tx *Mutation) putEntry(record *entry.Record) (entry.Unresolved, error) {
	unresolved, err := entryChange{tx.Snapshot, record.Key(), record.Entry()}.check()
	if err == nil {
		ConfigEntries.put(tx, *record)
	}
	return unresolved, err
}

// deleteEntry removes an entry, unless another needs it.
func (tx *Mutation) deleteEntry(key entry.Key) error {
	if ConfigEntries.Get(tx.Snapshot, key.ID()) == nil {
		return nil
	}
	_, err := entryChange{tx.Snapshot, key, nil}.check()
	if err == nil {
		ConfigEntries.remove(tx, key.ID())
	}
	return err
}

// entryReferences holds the IDs of entries, by what they refer to and their ID.
var entryReferences = newTable[string]("config.entries.references")

// indexEntry keeps the references and topics in step with a change. Either record may be nil.
func (tx *Mutation) indexEntry(old, stored *entry.Record) {
	record := cmp.Or(stored, old)
	key := record.Key()
	tx.touch(EntryKindTopic(key.Kind))
	tx.moveVirtualIPs(old, stored)
	if old != nil {
		for _, target := range old.Entry().References() {
			entryReferences.delete(tx, join(target.ID(), record.ID))
			if topic := referrersTopic(target, key.Kind); entryReferences.holds(tx.Snapshot, referrersPrefix(target, key.Kind)) {
				tx.touch(topic)
			} else {
				tx.retire(topic)
			}
		}
	}
	if stored == nil {
		tx.retire(EntryTopic(key))
		return
	}
	tx.touch(EntryTopic(key))
	for _, target := range stored.Entry().References() {
		entryReferences.put(tx, join(target.ID(), record.ID), record.ID)
		tx.touch(referrersTopic(target, key.Kind))
	}
}

func referrersPrefix(target entry.Key, kind entry.Kind) string {
	return join(target.ID(), entry.Key{Kind: kind}.ID())
}

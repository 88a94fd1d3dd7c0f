package state

import (
	"muster/internal/mesh/entry"
	"muster/internal/model"
)

// Imported entries are checked against each other where they are read, and not here, since
// they may arrive in an order in which they could not have been written.
var entryImporter = importer{
	ids:     func(s *Snapshot) []string { return ConfigEntries.records.keys(s, "") },
	version: func(s *Snapshot, id string) uint64 { return ConfigEntries.Indexes(s, id).ModifyIndex },
	put: func(tx *Mutation, r model.ImportRecord) error {
		record, err := entry.DecodeRecord([]byte(r.Entry.JSON))
		if err == nil {
			ConfigEntries.put(tx, *record)
		}
		return err
	},
	remove: func(tx *Mutation, id string) { ConfigEntries.remove(tx, id) },
}

package state

import "muster/internal/model"

// An import may replace or remove only what an import wrote. A record is claimed
// once anything else makes, changes or deletes it, so users can move to Muster
// one by one while Consul is still mirrored, and an import can always be repeated.

// importMark is the latest import of a record.
type importMark struct {
	Digest  string
	Version uint64 // the record's, right after it
}

var importMarks = newTable[importMark]("imports") // by kind and ID

// An importer is how one kind of record is imported. IDs are those of model.ImportRef.
type importer struct {
	ids func(*Snapshot) []string
	// version changes whenever the record does, and is 0 if there is none.
	version func(s *Snapshot, id string) uint64
	// adjust optionally makes exceptions to the rule above.
	adjust func(s *Snapshot, id string, status *model.ImportStatus)
	put    func(*Mutation, model.ImportRecord) error
	remove func(tx *Mutation, id string)
}

var importers = map[model.ImportKind]importer{}

func init() {
	// Not in the declaration, since importers look each other up.
	importers[model.ImportKeys], importers[model.ImportNodes], importers[model.ImportQueries] = keyImporter, nodeImporter, queryImporter
	importers[model.ImportEntries] = entryImporter
	importers[model.ImportPolicies], importers[model.ImportRoles], importers[model.ImportTokens] = policyImporter, roleImporter, tokenImporter
}

func (s *Snapshot) importStatus(kind model.ImportKind, id string) model.ImportStatus {
	mark, version := importMarks.get(s, join(string(kind), id)), importers[kind].version(s, id)
	status := model.ImportStatus{Digest: mark.Digest, Missing: version == 0, Claimed: version != mark.Version, Version: version}
	if adjust := importers[kind].adjust; adjust != nil {
		adjust(s, id, &status)
	}
	return status
}

// ImportStatuses returns, by ID, every record of a known kind that exists or was imported.
func (s *Snapshot) ImportStatuses(kind model.ImportKind) map[string]model.ImportStatus {
	statuses := map[string]model.ImportStatus{}
	for _, id := range importers[kind].ids(s) {
		statuses[id] = s.importStatus(kind, id)
	}
	prefix := join(string(kind), "")
	for key := range importMarks.scan(s, prefix) {
		if _, listed := statuses[key[len(prefix):]]; !listed {
			statuses[key[len(prefix):]] = s.importStatus(kind, key[len(prefix):])
		}
	}
	return statuses
}

// Import applies a valid batch, except to claimed records. It returns the records
// that clash with others, which do not keep the rest from being stored.
var Import = command("import", func(tx *Mutation, batch model.ImportBatch) (refused []model.Refusal, _ error) {
	if tx.Last < historyGap {
		// A watcher that comes over with Consul's index would miss every change below it.
		tx.startHistory(HistoryStart{ID: "first import"})
	}
	for _, base := range batch.Bases {
		// A mirror may have set a later one meanwhile.
		if batch.AsOf == 0 || importMarks.get(tx.Snapshot, join(string(base.Kind), base.ID)).Version <= batch.AsOf {
			tx.setImportBase(base)
		}
	}
	newer := func(status model.ImportStatus) bool { return batch.AsOf != 0 && status.Version > batch.AsOf }
	for _, ref := range batch.Remove {
		status := tx.importStatus(ref.Kind, ref.ID)
		if newer(status) {
			continue
		}
		if status.Digest != "" && !status.Claimed && !status.Missing {
			importers[ref.Kind].remove(tx, ref.ID)
		}
		importMarks.delete(tx, join(string(ref.Kind), ref.ID))
	}
	for _, record := range batch.Put {
		ref, name := record.Ref()
		if status := tx.importStatus(ref.Kind, ref.ID); !status.Accepts(batch.Overwrite) || newer(status) {
			continue
		}
		before := tx.savepoint()
		if err := importers[ref.Kind].put(tx, record); err != nil {
			tx.rollback(before)
			refused = append(refused, model.Refusal{Kind: ref.Kind, Name: name, Reason: err.Error()})
			continue
		}
		key, mark := join(string(ref.Kind), ref.ID), importMark{record.Digest, importers[ref.Kind].version(tx.Snapshot, ref.ID)}
		if importMarks.get(tx.Snapshot, key) != mark {
			importMarks.put(tx, key, mark)
		}
	}
	return refused, nil
})

// claimed reports whether a record that is in an imported one's way has to stay.
func (s *Snapshot) claimed(record model.ImportRecord) bool {
	ref, _ := record.Ref()
	return s.importStatus(ref.Kind, ref.ID).Claimed
}

func keysOf[V any](t table[V]) func(*Snapshot) []string {
	return func(s *Snapshot) []string { return t.keys(s, "") }
}

package op

import (
	"muster/internal/mesh/entry"
	"muster/internal/model"
	"muster/internal/state"
)

func validateImportedEntry(imported *model.ImportedEntry) error {
	given, err := entry.DecodeRecord([]byte(imported.JSON))
	if err != nil {
		return err
	}
	canonical, err := given.Revalidate()
	if err == nil && (canonical.ID != imported.ID || !canonical.Same(given)) {
		return model.ErrInvalid.Errorf("the entry %.200q is not in canonical form: use the same version for the command and the servers", imported.ID)
	}
	return err
}

// checkEntriesImportable keeps a kind that release 0.1 does not know out of its log.
func checkEntriesImportable(s *state.Snapshot, kind model.ImportKind) error {
	if kind == model.ImportEntries && s.Level() < 2 {
		return model.ErrUnsupported.Errorf("configuration entries are not available until every server is upgraded")
	}
	return nil
}

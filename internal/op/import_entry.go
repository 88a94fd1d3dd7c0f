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

// checkKindIsStored keeps the kinds that release 0.1 does not know out of its log. Their
// records need the level by their fields, but a removal has only the kind's name.
func checkKindIsStored(s *state.Snapshot, kind model.ImportKind) error {
	isNew := kind == model.ImportEntries || kind == model.ImportAuthMethods || kind == model.ImportBindingRules
	if isNew && s.Level() < 2 {
		return model.ErrUnsupported.Errorf("importing %s is not available until every server is upgraded", kind)
	}
	return nil
}

package state

import (
	"testing"

	"muster/internal/model"
)

func TestAnOlderBaseDoesNotReplaceALaterOne(t *testing.T) {
	w := newImportWorld(t)
	w.put(importedKeys("old", "k")...)
	read := w.now().importStatus(model.ImportKeys, "k").Version
	w.put(importedKeys("new", "k")...)
	base := model.ImportBase{ImportRef: model.ImportRef{Kind: model.ImportKeys, ID: "k"}, Digest: "old", Version: read}
	runIn(w, Import, model.ImportBatch{Bases: []model.ImportBase{base}, AsOf: read})
	if status := w.now().importStatus(model.ImportKeys, "k"); status.Claimed {
		t.Errorf("got %+v", status)
	}
}

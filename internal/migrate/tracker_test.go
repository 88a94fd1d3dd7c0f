package migrate

import (
	"fmt"
	"testing"

	"muster/internal/model"
)

func TestNewKeysDoNotOutweighAMassRemoval(t *testing.T) {
	tracker := (&Migration{}).newTracker(model.ImportKeys, nil)
	var gone, added []Pair
	for i := range 20 {
		pair := keyPair("a", "", "a")
		pair.ID = fmt.Sprint("gone", i)
		gone = append(gone, pair)
	}
	for i := range 50 {
		pair := keyPair("", "b", "")
		pair.ID = fmt.Sprint("added", i)
		added, tracker.source[pair.ID] = append(added, pair), pair.Consul
	}
	// The second pass comes after the new keys were imported.
	for _, pairs := range [][]Pair{append(added, gone...), gone} {
		plan := tracker.judge(pairs)
		if len(plan.Remove) != 0 || len(plan.Withheld) != len(gone) {
			t.Fatalf("removes %d and withholds %d", len(plan.Remove), len(plan.Withheld))
		}
		for _, id := range plan.Withheld {
			tracker.withheld[id] = true
		}
	}
}

func TestANodeThatConsulDeletedIsNotWrittenBack(t *testing.T) {
	pair := Pair{ImportRef: model.ImportRef{Kind: model.ImportNodes}, Muster: &model.ImportRecord{Node: &model.NodeDetail{}}}
	if shown(pair) == nil {
		t.Error("a node that was made in Muster is not shown")
	}
	if pair.Status.Digest = "imported"; shown(pair) != nil {
		t.Error("the conflict is settled for Muster")
	}
}

package migrate

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"muster/internal/model"
)

// keyPair takes each side's value, and the one that they last had in common. "" is no key.
func keyPair(base, inConsul, inMuster string) Pair {
	record := func(value string) *model.ImportRecord {
		if value == "" {
			return nil
		}
		return &model.ImportRecord{Key: &model.KVEntry{Key: "k", Value: []byte(value)}, Digest: value}
	}
	status := model.ImportStatus{Digest: base, Missing: inMuster == "", Claimed: inMuster != base}
	return Pair{model.ImportRef{Kind: model.ImportKeys, ID: "k"}, status, record(inConsul), record(inMuster)}
}

func outcome(p Plan) string {
	var words []string
	for word, count := range map[string]int{
		"base": len(p.Bases), "put": len(p.Put), "remove": len(p.Remove), "own": len(p.Own), "conflict": len(p.Conflicts),
	} {
		if count > 0 {
			words = append(words, word)
		}
	}
	slices.Sort(words)
	return strings.Join(words, " ")
}

func TestPlanFollowsTheSideThatChanged(t *testing.T) {
	for _, c := range []struct {
		base, consul, muster string
		Options
		want string
	}{
		{"a", "a", "a", Options{}, ""},
		{"", "a", "", Options{}, "put"},
		{"a", "b", "a", Options{}, "put"},
		{"a", "", "a", Options{}, "remove"},
		{"", "", "b", Options{}, "own"},
		{"a", "a", "b", Options{}, "own"},
		{"a", "a", "", Options{}, "own"},
		{"a", "b", "b", Options{}, "base"},
		{"a", "", "", Options{}, "base"},
		{"a", "b", "c", Options{}, "conflict"},
		{"", "b", "c", Options{}, "conflict"},
		{"a", "", "c", Options{}, "conflict"},
		{"a", "b", "", Options{}, "conflict"},
		{"a", "a", "b", Options{Overwrite: true}, "put"},
		{"a", "a", "b", Options{Prefer: Consul}, "own"},
		{"a", "b", "c", Options{Prefer: Consul}, "base put"},
		{"a", "", "c", Options{Prefer: Consul}, "base remove"},
		{"a", "b", "c", Options{Prefer: Muster, Only: []string{"k"}}, "base own"},
		{"a", "b", "c", Options{Prefer: Muster, Only: []string{"other"}}, "conflict"},
	} {
		m := &Migration{Options: c.Options, supported: true}
		if got := outcome(m.plan(model.ImportKeys, []Pair{keyPair(c.base, c.consul, c.muster)}, 0)); got != c.want {
			t.Errorf("from %q to %q in Consul and %q in Muster, preferring %q: got %q, want %q", c.base, c.consul, c.muster, c.Prefer, got, c.want)
		}
	}
}

func TestPlanLeavesALockedKeyAlone(t *testing.T) {
	pair := keyPair("a", "b", "c")
	pair.Status.Pinned = true
	for _, opts := range []Options{{Overwrite: true}, {Prefer: Consul}} {
		if got := outcome((&Migration{Options: opts}).plan(model.ImportKeys, []Pair{pair}, 0)); got != "conflict" {
			t.Errorf("got %q", got)
		}
	}
}

func TestPlanWithholdsRemovingMostOfAKind(t *testing.T) {
	for _, c := range []struct {
		stay, gone              int
		prune, agents, withheld bool
	}{
		{stay: 0, gone: fewRemovals}, {stay: 0, gone: fewRemovals + 1, withheld: true},
		{stay: 50, gone: 50}, {stay: 50, gone: 51, withheld: true}, {gone: 51, prune: true}, {gone: 51, agents: true},
	} {
		pair := keyPair("a", "", "a")
		pair.Status.Agent = c.agents
		plan := (&Migration{Options: Options{Prune: c.prune}}).plan(model.ImportKeys, slices.Repeat([]Pair{pair}, c.gone), c.stay)
		if len(plan.Withheld)+len(plan.Remove) != c.gone || (len(plan.Remove) == 0) != c.withheld {
			t.Errorf("%+v: removes %d and withholds %d", c, len(plan.Remove), len(plan.Withheld))
		}
	}
}

func TestCompareTellsClaimsFromFaults(t *testing.T) {
	conflict := keyPair("a", "b", "c")
	conflict.ID = "conflict"
	got := compare(Plan{Conflicts: []Pair{conflict}}, []Pair{
		keyPair("a", "a", "a"), keyPair("a", "a", "b"), keyPair("", "", "b"), conflict,
		keyPair("a", "b", "a"), keyPair("", "a", ""), keyPair("a", "", "a"),
	})
	if got, want := fmt.Sprint(got.Same, len(got.Claimed), got.OnlyMuster, len(got.Conflicts), len(got.Different)), "1 1 1 1 3"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestBatchesAreBoundedAndNeverEmpty(t *testing.T) {
	for valueSize, want := range map[int]int{1: batchRecords, batchBytes / 3: 2, batchBytes: 1} {
		record := model.ImportRecord{Key: &model.KVEntry{Key: "k", Value: make([]byte, valueSize)}}
		if got := len(nextBatch(slices.Repeat([]model.ImportRecord{record}, batchRecords+1))); got != want {
			t.Errorf("with values of %d bytes got %d records, want %d", valueSize, got, want)
		}
	}
}

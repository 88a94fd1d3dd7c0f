package state

import (
	"cmp"
	"slices"
	"strings"

	"muster/internal/model"
)

// KVUndelete brings back what one delete took of a key, or of the keys with a prefix.
type KVUndelete struct {
	Key     string
	Recurse bool   `cbor:",omitzero"`
	Index   uint64 `cbor:",omitzero"` // of the delete; 0 for the last one
	Force   bool   `cbor:",omitzero"` // overwrite keys that have been written since
	Partial bool   `cbor:",omitzero"` // go ahead although some keys are not kept
}

// UndeleteKeys writes the values again, as new keys with no lock and no time to live.
var UndeleteKeys = commandAt(2, "kv.undelete", func(tx *Mutation, u KVUndelete) (model.Undelete, error) {
	outcome, restored, err := tx.planUndelete(u)
	if err != nil {
		return outcome, err
	}
	if outcome.Lost > 0 && !u.Partial {
		return outcome, model.ErrConflict.Errorf("nothing was written: %d of the keys that the delete took are no longer kept; "+
			"ask for a partial undelete to bring back %d others", outcome.Lost, outcome.Restored)
	}
	for _, r := range restored {
		if _, err := tx.setKey(KVSet{Key: r.key, Value: r.Before.Value, Flags: r.Before.Flags}); err != nil {
			return outcome, err
		}
	}
	return outcome, nil
})

// PlanUndelete returns what UndeleteKeys would do.
func (s *Snapshot) PlanUndelete(u KVUndelete) (model.Undelete, error) {
	outcome, _, err := s.planUndelete(u)
	return outcome, err
}

type deletedKey struct {
	key string
	*revision
}

func (s *Snapshot) planUndelete(u KVUndelete) (outcome model.Undelete, restored []deletedKey, _ error) {
	var deletes []deletedKey
	for _, t := range s.trailsOf(model.KeySubject, u.Key, u.Recurse) {
		for _, r := range t.all() {
			// Keys expire all the time, and would hide the delete of a tree.
			if r.Before.Index != 0 && (r.Change == model.Deleted || r.Change == model.TimedOut && !u.Recurse) {
				deletes = append(deletes, deletedKey{t.name(), r})
			}
		}
	}
	chosen, lost := s.chooseDelete(u, deletes)
	if chosen == nil {
		return outcome, nil, model.ErrNotFound.Errorf("history keeps no such delete of %.200q", u.Key)
	}
	outcome = model.Undelete{Index: chosen.Index, Time: chosen.time(), Author: chosen.Author, Lost: lost}
	for _, r := range deletes {
		switch key := r.key; {
		case r.Index != outcome.Index:
		case s.Key(key) != nil && !u.Force:
			outcome.Skipped++
			outcome.SkippedKeys = appendName(outcome.SkippedKeys, key)
		default:
			restored = append(restored, r)
			outcome.Restored++
			outcome.RestoredKeys = appendName(outcome.RestoredKeys, key)
		}
	}
	return outcome, restored, nil
}

func appendName(names []string, name string) []string {
	if len(names) == model.MaxUndeleteNames {
		return names
	}
	return append(names, name)
}

// chooseDelete returns the delete that an undelete means, or nil, and how many of its keys
// are not kept. That may be the delete of a tree of which nothing is kept.
func (s *Snapshot) chooseDelete(u KVUndelete, deletes []deletedKey) (chosen *revision, lost int) {
	candidates := slices.Clone(deletes)
	if u.Recurse {
		for _, tree := range s.trailsOf(treeSubject, "", true) {
			if prefix := tree.name(); strings.HasPrefix(prefix, u.Key) || strings.HasPrefix(u.Key, prefix) {
				for _, r := range tree.all() {
					candidates = append(candidates, deletedKey{prefix, r})
				}
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b deletedKey) int { return cmp.Compare(b.Index, a.Index) })

	kept := map[string]map[uint64]int{} // by prefix, so that each tree is read once
	counted := map[string]bool{}
	for _, r := range candidates {
		if chosen != nil && r.Index != chosen.Index {
			break
		}
		if u.Index != 0 && r.Index != u.Index {
			continue
		}
		if r.Before.Index != 0 {
			chosen = r.revision
		}
		// One key is kept or it is not. A transaction may have deleted several trees.
		prefix := r.key[:r.Depth]
		if !u.Recurse || r.Took == 0 || counted[prefix] {
			continue
		}
		if kept[prefix] == nil {
			kept[prefix] = s.countRevisions(prefix)
		}
		if missing := r.Took - kept[prefix][r.Index]; missing > 0 {
			chosen, lost, counted[prefix] = r.revision, lost+missing, true
		}
	}
	return chosen, lost
}

// countRevisions returns, by index, how many revisions the keys under a prefix have.
func (s *Snapshot) countRevisions(prefix string) map[uint64]int {
	counts := map[uint64]int{}
	for _, t := range trails.scan(s, trailKey(model.KeySubject, prefix)) {
		for _, r := range t.all() {
			counts[r.Index]++
		}
	}
	return counts
}

package state

import (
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
	losses := s.lossesOfTrees(u)
	choose := func(r *revision) {
		if index := r.Index; index == u.Index || u.Index == 0 && index > outcome.Index {
			outcome = model.Undelete{Index: index, Time: r.time(), Author: r.Author}
		}
	}
	for _, r := range deletes {
		choose(r.revision)
	}
	for _, loss := range losses {
		choose(loss.revision)
	}
	if outcome.Index == 0 {
		return outcome, nil, model.ErrNotFound.Errorf("history keeps no such delete of %.200q", u.Key)
	}

	for _, loss := range losses {
		if loss.Index == outcome.Index {
			outcome.Lost += loss.keys
		}
	}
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

// A treeLoss is the delete of a tree, of which some keys are not kept.
type treeLoss struct {
	*revision
	keys int
}

// lossesOfTrees returns the losses that may concern an undelete.
func (s *Snapshot) lossesOfTrees(u KVUndelete) (losses []treeLoss) {
	if !u.Recurse {
		return nil // one key is kept or it is not
	}
	for _, tree := range s.trailsOf(treeSubject, "", true) {
		prefix := tree.name()
		if !strings.HasPrefix(prefix, u.Key) && !strings.HasPrefix(u.Key, prefix) {
			continue
		}
		kept := map[uint64]int{}
		for _, t := range s.trailsOf(model.KeySubject, prefix, true) {
			for _, r := range t.all() {
				kept[r.Index]++
			}
		}
		for _, r := range tree.all() {
			if missing := r.Took - kept[r.Index]; missing > 0 {
				losses = append(losses, treeLoss{r, missing})
			}
		}
	}
	return losses
}

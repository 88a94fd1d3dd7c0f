package state

import (
	"cmp"
	"encoding/json"

	"muster/internal/lib/codec"
	"muster/internal/model"
)

// recordHistory says which records of a collection keep revisions, and under which kind.
type recordHistory[T any] struct {
	kind model.SubjectKind
	// secret optionally picks the records that keep none.
	secret func(*T) bool
}

func recordContent[T any](c *Collection[T], record *T) content {
	if record == nil {
		return content{}
	}
	encoded, _ := codec.Marshal(record) // it came from the log, so it can be encoded
	return content{Index: c.schema.indexes(record).ModifyIndex, Value: encoded}
}

// reviseRecord records that record takes the place of old. Either may be nil.
func reviseRecord[T any](tx *Mutation, c *Collection[T], old, record *T) {
	history := c.schema.history
	if history.kind == "" || !tx.keepsRevisions() {
		return
	}
	id := *c.schema.id(cmp.Or(old, record))
	for _, version := range []*T{old, record} {
		if version != nil && history.secret != nil && history.secret(version) {
			tx.forgetTrails(tx.trailsOf(history.kind, id, false))
			return
		}
	}
	r := revision{Change: model.Deleted, Before: recordContent(c, old)}
	if record != nil {
		r.Change = changeFrom(r.Before)
	}
	tx.revise(history.kind, id, r)
}

// RecordVersions returns the versions of the record with an ID, oldest first, with their values in JSON.
func RecordVersions[T any](s *Snapshot, c *Collection[T], id string) ([]model.Version, error) {
	history, live := c.schema.history, c.Get(s, id)
	if live != nil && history.secret != nil && history.secret(live) {
		return nil, model.ErrInvalid.Errorf("%s %q holds a secret, so it keeps no history", c.Noun(), id)
	}
	versions := versionsOf(fold(id), trails.get(s, trailKey(history.kind, fold(id))), recordContent(c, live))
	for i, version := range versions {
		if version.Value == nil {
			continue
		}
		record := new(T)
		err := codec.Unmarshal(version.Value, record)
		if err == nil {
			versions[i].Value, err = json.Marshal(record)
		}
		if err != nil {
			return nil, err
		}
	}
	return versions, nil
}

// PolicyID returns the ID of the policy with an ID or a name, or else of the last deleted
// policy that had the name.
func (s *Snapshot) PolicyID(idOrName string) string {
	if policy := s.PolicyByName(idOrName); policy != nil && s.Policy(idOrName) == nil {
		return policy.ID
	}
	id, latest := idOrName, uint64(0)
	for _, t := range s.trailsOf(model.PolicySubject, "", true) {
		var policy model.Policy
		r := t.latest()
		if r.Change == model.Deleted && r.Index > latest && codec.Unmarshal(r.Before.Value, &policy) == nil && fold(policy.Name) == fold(idOrName) {
			id, latest = policy.ID, r.Index
		}
	}
	return id
}

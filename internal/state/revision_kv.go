package state

import (
	"bytes"
	"iter"
	"slices"
	"strings"

	"muster/internal/model"
)

// treeSubject has a revision for each delete of a tree, under its prefix. These are small,
// so they outlast the values, and tell an undelete what is missing.
const treeSubject model.SubjectKind = "tree"

func keyContent(entry *model.KVEntry) content {
	if entry == nil {
		return content{}
	}
	return content{Index: entry.ModifyIndex, Value: entry.Value, Flags: entry.Flags}
}

// endsWithSession reports whether a key is held by a session that takes it along.
func (s *Snapshot) endsWithSession(entry *model.KVEntry) bool {
	if entry == nil || entry.Session == "" {
		return false
	}
	session := s.Session(entry.Session)
	return session != nil && session.Behavior == model.DeleteKeys
}

func (s *Snapshot) keepsRevisionsOf(key string) bool {
	skipped := func(prefix string) bool { return strings.HasPrefix(key, prefix) }
	return s.keepsRevisions() && !slices.ContainsFunc(s.Retention().Skip, skipped)
}

// reviseKey records that entry takes the place of old, which may be nil.
func (tx *Mutation) reviseKey(old, entry *model.KVEntry) {
	if old == nil {
		tx.noteCreation(entry.Key)
	}
	switch {
	case !tx.keepsRevisionsOf(entry.Key), tx.endsWithSession(old):
	case tx.endsWithSession(entry):
		tx.forgetKeyRevisions(entry.Key, false) // they would have a gap
	case old != nil && old.Flags == entry.Flags && bytes.Equal(old.Value, entry.Value):
		// Only its lock changed. Its folder's trail stops speaking for it, so it needs its own.
		if creation := tx.creationOf(old); creation != nil && len(tx.trailsOf(model.KeySubject, old.Key, false)) == 0 {
			key := trailKey(model.KeySubject, old.Key)
			tx.putTrail(key, newTrail(key, []*revision{creation}))
		}
	default:
		before := keyContent(old)
		if past := tx.keyTrail(entry.Key, old); past != nil || old != nil {
			tx.extendTrail(trailKey(model.KeySubject, entry.Key), past, revision{Change: changeFrom(before), Before: before})
		}
	}
}

// reviseDeletedKey records a key's end.
func (tx *Mutation) reviseDeletedKey(old *model.KVEntry, r revision) {
	if tx.keepsRevisionsOf(old.Key) && !tx.endsWithSession(old) {
		r.Before = keyContent(old)
		tx.extendTrail(trailKey(model.KeySubject, old.Key), tx.keyTrail(old.Key, old), r)
	}
}

// reviseDeletedTree records as much of a tree's end as can be kept.
func (tx *Mutation) reviseDeletedTree(prefix string, doomed []*model.KVEntry) {
	if !tx.keepsRevisionsOf(prefix) {
		return
	}
	doomed = slices.DeleteFunc(slices.Clone(doomed), tx.endsWithSession)
	if len(doomed) == 0 {
		return
	}
	r := revision{Change: model.Deleted, Took: len(doomed), Depth: len(prefix)}
	full := tx.Retained + trimmedSize(tx.Retention().MaxSize)
	var unrecorded []keyedTrail
	for _, entry := range doomed {
		if tx.Retained < full {
			tx.reviseDeletedKey(entry, r)
		} else {
			unrecorded = append(unrecorded, tx.trailsOf(model.KeySubject, entry.Key, false)...)
		}
	}
	tx.forgetTrails(unrecorded) // they would end in a value that is gone
	tx.revise(treeSubject, prefix, r)
}

func (tx *Mutation) forgetKeyRevisions(name string, recurse bool) {
	tx.forgetTrails(tx.trailsOf(model.KeySubject, name, recurse))
	if recurse {
		tx.forgetTrails(tx.trailsOf(treeSubject, name, true))
		tx.forgetTrails(tx.trailsOf(folderSubject, name, true))
	}
}

// KeyVersions returns the versions of a key, oldest first.
func (s *Snapshot) KeyVersions(key string) []model.Version {
	entry := s.Key(key)
	versions := versionsOf(key, s.keyTrail(key, entry), keyContent(entry))
	if expires, set := s.keyExpiry(key); set {
		versions[len(versions)-1].Expires = expires
	}
	return versions
}

// KeyChanges yields, in no order, the versions under a prefix whose writes are kept.
func (s *Snapshot) KeyChanges(prefix string) iter.Seq[model.Version] {
	return func(yield func(model.Version) bool) {
		yieldAll := func(key string) bool {
			return !slices.ContainsFunc(s.KeyVersions(key), func(v model.Version) bool { return v.Change != "" && !yield(v) })
		}
		for key := range kvEntries.scan(s, prefix) {
			if !yieldAll(key) {
				return
			}
		}
		for _, t := range s.trailsOf(model.KeySubject, prefix, true) {
			if s.Key(t.name()) == nil && !yieldAll(t.name()) {
				return
			}
		}
	}
}

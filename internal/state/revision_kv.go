package state

import (
	"bytes"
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
	switch {
	case !tx.keepsRevisionsOf(entry.Key), tx.endsWithSession(old):
	case tx.endsWithSession(entry):
		tx.forgetKeyRevisions(entry.Key, false) // they would have a gap
	case old != nil && old.Flags == entry.Flags && bytes.Equal(old.Value, entry.Value): // only its lock changed
	default:
		before := keyContent(old)
		tx.revise(model.KeySubject, entry.Key, revision{Change: changeFrom(before), Before: before})
	}
}

// reviseDeletedKey records a key's end.
func (tx *Mutation) reviseDeletedKey(old *model.KVEntry, change model.Change) {
	if tx.keepsRevisionsOf(old.Key) && !tx.endsWithSession(old) {
		tx.revise(model.KeySubject, old.Key, revision{Change: change, Before: keyContent(old)})
	}
}

// reviseDeletedTree records as much of a tree's end as can be kept.
func (tx *Mutation) reviseDeletedTree(prefix string, doomed []*model.KVEntry) {
	if !tx.keepsRevisionsOf(prefix) {
		return
	}
	full, took := tx.Retained+trimmedSize(tx.Retention().MaxSize), 0
	var unrecorded []keyedTrail
	for _, entry := range doomed {
		switch {
		case tx.endsWithSession(entry):
			continue
		case tx.Retained < full:
			tx.reviseDeletedKey(entry, model.Deleted)
		default:
			unrecorded = append(unrecorded, tx.trailsOf(model.KeySubject, entry.Key, false)...)
		}
		took++
	}
	tx.forgetTrails(unrecorded) // they would end in a value that is gone
	if took > 0 {
		tx.revise(treeSubject, prefix, revision{Change: model.Deleted, Took: took})
	}
}

func (tx *Mutation) forgetKeyRevisions(name string, recurse bool) {
	tx.forgetTrails(tx.trailsOf(model.KeySubject, name, recurse))
	if recurse {
		tx.forgetTrails(tx.trailsOf(treeSubject, name, true))
	}
}

// KeyVersions returns the versions of a key, oldest first. With recurse it returns those
// of each key under a prefix that has changed within what is kept, key by key.
func (s *Snapshot) KeyVersions(name string, recurse bool) (versions []model.Version) {
	add := func(key string, t *trail) {
		versions = append(versions, versionsOf(key, t, keyContent(s.Key(key)))...)
		if expires, set := s.keyExpiry(key); set {
			versions[len(versions)-1].Expires = expires
		}
	}
	if !recurse {
		add(name, trails.get(s, trailKey(model.KeySubject, name)))
		return versions
	}
	for _, t := range s.trailsOf(model.KeySubject, name, true) {
		add(t.name(), t.trail)
	}
	return versions
}

package state

import (
	"sort"
	"strings"

	"muster/internal/model"
)

// A new key replaces nothing, so it needs no trail until it changes. Its folder's trail
// says when and by whom it was made: a revision there holds for every key created in the
// folder from its index until the next one's. Keys that arrive together then share one.
const folderSubject model.SubjectKind = "folder"

func folderOf(key string) string { return key[:strings.LastIndexByte(key, '/')+1] }

// noteCreation must see every new key of a folder that has a trail, or the key would seem
// to be made by the author of the one before.
func (tx *Mutation) noteCreation(key string) {
	folder := folderOf(key)
	if !tx.keepsRevisionsOf(folder) {
		return
	}
	if t := trails.get(tx.Snapshot, trailKey(folderSubject, folder)); t == nil || t.latest().Time != tx.now.UnixMilli() || t.latest().Author != tx.author {
		tx.revise(folderSubject, folder, revision{Change: model.Created})
	}
}

// creationOf returns the revision that made a key, if it is known and the key has not changed since.
func (s *Snapshot) creationOf(entry *model.KVEntry) *revision {
	if entry == nil || entry.ModifyIndex != entry.CreateIndex || !s.keepsRevisionsOf(entry.Key) || s.endsWithSession(entry) {
		return nil
	}
	stamp := trails.get(s, trailKey(folderSubject, folderOf(entry.Key))).latestUpTo(entry.CreateIndex)
	if stamp == nil {
		return nil
	}
	return &revision{Index: entry.CreateIndex, Time: stamp.Time, Author: stamp.Author, Change: model.Created}
}

// keyTrail returns a key's trail, or one with only its creation, or nil. The entry is the key's, or nil.
func (s *Snapshot) keyTrail(key string, entry *model.KVEntry) *trail {
	if t := trails.get(s, trailKey(model.KeySubject, key)); t != nil {
		return t
	}
	if creation := s.creationOf(entry); creation != nil {
		return newTrail(trailKey(model.KeySubject, key), []*revision{creation})
	}
	return nil
}

// latestUpTo returns the last revision whose index is no higher than one, or nil.
func (t *trail) latestUpTo(index uint64) *revision {
	if t == nil {
		return nil
	}
	run := t.Recent
	if run[0].Index > index {
		after := sort.Search(len(t.Older), func(i int) bool { return t.Older[i][0].Index > index })
		if after == 0 {
			return nil
		}
		run = t.Older[after-1]
	}
	return run[sort.Search(len(run), func(i int) bool { return run[i].Index > index })-1]
}

package state

import (
	"encoding/binary"
	"iter"
	"slices"
	"strings"
	"time"

	"muster/internal/model"
)

// A revision records one change to a key, a record or a check: what users call history.
// It holds what the change replaced, so a live value is not stored twice, and the value
// that a delete took is at hand however long ago it was written.
//
// A subject loses its oldest revisions first. What a change wrote is therefore always in
// the next revision, or live.
type revision struct {
	Time   int64        `cbor:"1,keyasint"` // Unix milliseconds
	Author model.Author `cbor:"2,keyasint,omitzero"`
	Change model.Change `cbor:"3,keyasint,omitzero"`
	Before content      `cbor:"4,keyasint,omitzero"`
	// Took counts the keys that the delete of a tree removed. See treeSubject.
	Took   int           `cbor:"5,keyasint,omitzero"`
	Health *healthChange `cbor:"6,keyasint,omitzero"`
}

// content is a subject's value. Its zero value is that of a subject that does not exist.
type content struct {
	Index uint64 `cbor:"1,keyasint"` // the subject's ModifyIndex
	Value []byte `cbor:"2,keyasint,omitzero"`
	Flags uint64 `cbor:"3,keyasint,omitzero"`
}

var (
	revisions  = newTable[*revision]("revisions") // by revisionKey
	retentions = newTable[*model.Retention]("revisions.retention")
)

// A revision's key is KIND/NAME, two NULs and its index. A NUL in the name is followed by
// 0xff, so that the revisions of each subject lie together, oldest first.
const (
	nameEnd      = "\x00\x00"
	revisionTail = len(nameEnd) + 8
)

// revisionsUnder is the prefix of the revisions of every subject whose name has a prefix.
func revisionsUnder(kind model.SubjectKind, prefix string) string {
	return string(kind) + "/" + strings.ReplaceAll(prefix, "\x00", "\x00\xff")
}

// revisionsOf is the prefix of one subject's revisions, or with recurse of all under a name.
func revisionsOf(kind model.SubjectKind, name string, recurse bool) string {
	if recurse {
		return revisionsUnder(kind, name)
	}
	return revisionsUnder(kind, name) + nameEnd
}

func revisionKey(kind model.SubjectKind, name string, index uint64) string {
	var tail [revisionTail]byte
	binary.BigEndian.PutUint64(tail[len(nameEnd):], index)
	return string(kind) + "/" + strings.ReplaceAll(name, "\x00", "\x00\xff") + string(tail[:])
}

// A storedRevision is a revision with its key.
type storedRevision struct {
	key string
	*revision
}

func (r storedRevision) subject() string { return r.key[:len(r.key)-revisionTail] }
func (r storedRevision) index() uint64   { return binary.BigEndian.Uint64([]byte(r.key[len(r.key)-8:])) }
func (r storedRevision) time() time.Time { return time.UnixMilli(r.Time).UTC() }

func (r storedRevision) name() string {
	_, name, _ := strings.Cut(r.subject(), "/")
	return strings.ReplaceAll(name, "\x00\xff", "\x00")
}

// revisionOverhead is the memory that a revision takes beside its texts.
const revisionOverhead = 200

func (r storedRevision) size() int64 {
	return int64(revisionOverhead + len(r.key) + len(r.Author.AccessorID) + len(r.Author.Node) + len(r.Before.Value) + r.Health.size())
}

func (s *Snapshot) storedRevisions(prefix string) []storedRevision {
	var all []storedRevision
	for key, r := range revisions.scan(s, prefix) {
		all = append(all, storedRevision{key, r})
	}
	return all
}

// bySubject yields the revisions of each subject in turn.
func bySubject(all []storedRevision) iter.Seq[[]storedRevision] {
	return func(yield func([]storedRevision) bool) {
		for len(all) > 0 {
			n := 1
			for n < len(all) && all[n].subject() == all[0].subject() {
				n++
			}
			if !yield(all[:n]) {
				return
			}
			all = all[n:]
		}
	}
}

// Retention returns the bounds on revisions.
func (s *Snapshot) Retention() model.Retention {
	if set := retentions.get(s, ""); set != nil {
		return *set
	}
	return model.DefaultRetention
}

// RetainedSize returns how many bytes the revisions take.
func (s *Snapshot) RetainedSize() int64 { return s.Retained }

func (s *Snapshot) keepsRevisions() bool { return s.Level() >= 2 && s.Retention().MaxSize > 0 }

// SetRetention changes the bounds, and at once forgets what lies outside them.
var SetRetention = commandAt(2, "revisions.retain", func(tx *Mutation, retention model.Retention) (struct{}, error) {
	retentions.put(tx, "", &retention)
	for _, prefix := range retention.Skip {
		tx.forgetKeyRevisions(prefix, true)
	}
	tx.forgetRevisions(tx.agedRevisions(tx.now))
	return struct{}{}, nil
})

// revise records a change that the running command makes. If it changes a subject
// twice, as a transaction can, that counts as one change.
func (tx *Mutation) revise(kind model.SubjectKind, name string, r revision) {
	r.Time, r.Author = tx.now.UnixMilli(), tx.author
	stored := storedRevision{revisionKey(kind, name, tx.index()), &r}
	if first := revisions.swap(tx, stored.key, &r); first != nil {
		tx.Retained -= storedRevision{stored.key, first}.size()
		r.Before = first.Before
		if !r.Change.Removes() {
			r.Change = changeFrom(r.Before)
		}
	}
	tx.Retained += stored.size()
}

// changeFrom names a write by what it replaces.
func changeFrom(before content) model.Change {
	if before.Index == 0 {
		return model.Created
	}
	return model.Changed
}

func (tx *Mutation) forgetRevisions(doomed []storedRevision) {
	if len(doomed) == 0 {
		return
	}
	tree := revisions.inBulk(tx)
	for _, r := range doomed {
		tree.Delete(r.key)
		tx.Retained -= r.size()
	}
}

// agedRevisions returns those that are too old to keep. One that follows a step back of
// the clock may look older than the one before it, and then takes that with it.
func (s *Snapshot) agedRevisions(now time.Time) (aged []storedRevision) {
	oldest := now.Add(-s.Retention().MaxAge).UnixMilli()
	for own := range bySubject(s.storedRevisions("")) {
		for i, r := range slices.Backward(own) {
			if r.Time < oldest {
				aged = append(aged, own[:i+1]...)
				break
			}
		}
	}
	return aged
}

// versionsOf lists a subject's versions, oldest first, from its revisions and its live content.
func versionsOf(name string, own []storedRevision, live content) (versions []model.Version) {
	oldest := live
	if len(own) > 0 {
		oldest = own[0].Before
	}
	if oldest.Index != 0 {
		versions = append(versions, model.Version{Name: name, Index: oldest.Index, Value: oldest.Value, Flags: oldest.Flags})
	}
	for i, r := range own {
		after := live
		if i+1 < len(own) {
			after = own[i+1].Before
		}
		versions = append(versions, model.Version{
			Name: name, Index: r.index(), Change: r.Change, Time: r.time(), Author: r.Author, Value: after.Value, Flags: after.Flags,
		})
	}
	if live.Index != 0 {
		versions[len(versions)-1].Current = true
	}
	return versions
}

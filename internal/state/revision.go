package state

import (
	"cmp"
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
	Index  uint64       `cbor:"0,keyasint"`
	Time   int64        `cbor:"1,keyasint"` // Unix milliseconds
	Author model.Author `cbor:"2,keyasint,omitzero"`
	Change model.Change `cbor:"3,keyasint,omitzero"`
	Before content      `cbor:"4,keyasint,omitzero"`
	// Took counts the keys that the delete of a tree removed, and Depth is the length of its
	// prefix. The tree's revision has both, and so has each key's, since either may go first.
	Took   int           `cbor:"5,keyasint,omitzero"`
	Depth  int           `cbor:"7,keyasint,omitzero" level:"2"`
	Health *healthChange `cbor:"6,keyasint,omitzero"`
}

// content is a subject's value. Its zero value is that of a subject that does not exist.
type content struct {
	Index uint64 `cbor:"1,keyasint"` // the subject's ModifyIndex
	Value []byte `cbor:"2,keyasint,omitzero"`
	Flags uint64 `cbor:"3,keyasint,omitzero"`
}

func (r *revision) time() time.Time { return time.UnixMilli(r.Time).UTC() }

// revisionOverhead is about the memory that a revision, or a trail, takes beside its texts.
const revisionOverhead = 160

func (r *revision) size() int64 {
	return int64(revisionOverhead + len(r.Author.AccessorID) + len(r.Author.Node) + len(r.Before.Value) + r.Health.size())
}

// A trail is the revisions of one subject, oldest first. It is never changed, so to add
// one means to copy. The list is in runs, so that this usually copies only a short one.
type trail struct {
	Older  [][]*revision `cbor:"1,keyasint,omitzero"`
	Recent []*revision   `cbor:"2,keyasint"` // never empty
	Size   int64         `cbor:"3,keyasint"` // with the trail's own and its key's
}

const (
	maxRecentRevisions = 32
	// maxTrailSize bounds one subject's share, and with it a record of a snapshot.
	maxTrailSize = 8 << 20
)

func (t *trail) all() []*revision {
	if t == nil {
		return nil
	}
	return append(slices.Concat(t.Older...), t.Recent...)
}

func (t *trail) latest() *revision { return t.Recent[len(t.Recent)-1] }

func (t *trail) size() int64 {
	if t == nil {
		return 0
	}
	return t.Size
}

// newTrail returns nil for no revisions.
func newTrail(key string, list []*revision) *trail {
	if len(list) == 0 {
		return nil
	}
	last := len(list) - 1
	t := &trail{Recent: []*revision{list[last]}, Size: int64(revisionOverhead + len(key))}
	if last > 0 {
		t.Older = [][]*revision{slices.Clone(list[:last])} // a copy, so that the revisions before these can be freed
	}
	for _, r := range list {
		t.Size += r.size()
	}
	return t
}

func (t *trail) with(r *revision) *trail {
	older, recent := t.Older, t.Recent
	if len(recent) == maxRecentRevisions {
		older, recent = append(slices.Clip(older), recent), nil
	}
	return &trail{Older: older, Recent: slices.Concat(recent, []*revision{r}), Size: t.Size + r.size()}
}

// within returns the newest of a trail that fits in a size, or nil.
func (t *trail) within(key string, room int64) *trail {
	list, size := t.all(), t.Size
	for len(list) > 0 && size > room {
		list, size = list[1:], size-list[0].size()
	}
	return newTrail(key, list)
}

var (
	trails     = newTable[*trail]("revisions") // by trailKey
	retentions = newTable[*model.Retention]("revisions.retention")
)

func trailKey(kind model.SubjectKind, name string) string { return string(kind) + "/" + name }

// A keyedTrail is a trail with its key.
type keyedTrail struct {
	key string
	*trail
}

func (t keyedTrail) name() string {
	_, name, _ := strings.Cut(t.key, "/")
	return name
}

// trailsOf returns a subject's trail if it has one, or with recurse those of all under a name.
func (s *Snapshot) trailsOf(kind model.SubjectKind, name string, recurse bool) []keyedTrail {
	key := trailKey(kind, name)
	if recurse {
		return s.trailsUnder(key)
	}
	if t := trails.get(s, key); t != nil {
		return []keyedTrail{{key, t}}
	}
	return nil
}

func (s *Snapshot) trailsUnder(prefix string) (found []keyedTrail) {
	for key, t := range trails.scan(s, prefix) {
		found = append(found, keyedTrail{key, t})
	}
	return found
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
	tx.forgetAgedRevisions()
	return struct{}{}, nil
})

// revise records a change that the running command makes. If it changes a subject
// twice, as a transaction can, that counts as one change.
func (tx *Mutation) revise(kind model.SubjectKind, name string, r revision) {
	key := trailKey(kind, name)
	tx.extendTrail(key, trails.get(tx.Snapshot, key), r)
}

// extendTrail stores old, which may be nil, with a revision added.
func (tx *Mutation) extendTrail(key string, old *trail, r revision) {
	r.Index, r.Time, r.Author = tx.index(), tx.now.UnixMilli(), tx.author
	var next *trail
	switch {
	case old == nil:
		next = newTrail(key, []*revision{&r})
	case old.latest().Index == r.Index:
		r.Before = old.latest().Before
		if !r.Change.Removes() {
			r.Change = changeFrom(r.Before)
		}
		list := old.all()
		list[len(list)-1] = &r
		next = newTrail(key, list)
	default:
		next = old.with(&r)
	}
	if next.Size > maxTrailSize {
		next = cmp.Or(next.within(key, trimmedSize(maxTrailSize)), newTrail(key, []*revision{&r}))
	}
	tx.putTrail(key, next)
}

func (tx *Mutation) putTrail(key string, t *trail) {
	tx.Retained += t.Size - trails.get(tx.Snapshot, key).size()
	trails.put(tx, key, t)
}

// changeFrom names a write by what it replaces.
func changeFrom(before content) model.Change {
	if before.Index == 0 {
		return model.Created
	}
	return model.Changed
}

// replaceTrails stores shortened trails, and deletes those that are nil.
func (tx *Mutation) replaceTrails(shortened []keyedTrail) {
	if len(shortened) == 0 {
		return
	}
	tree := trails.inBulk(tx)
	for _, t := range shortened {
		var old *trail
		if t.trail == nil {
			old, _ = tree.Delete(t.key)
		} else {
			old, _ = tree.Set(t.key, t.trail)
		}
		tx.Retained += t.size() - old.size()
	}
}

func (tx *Mutation) forgetTrails(doomed []keyedTrail) {
	for i := range doomed {
		doomed[i].trail = nil
	}
	tx.replaceTrails(doomed)
}

func (tx *Mutation) forgetAgedRevisions() { tx.replaceTrails(tx.agedTrails(tx.now)) }

// agedTrails returns what is left of each trail that has revisions too old to keep.
func (s *Snapshot) agedTrails(now time.Time) (shortened []keyedTrail) {
	oldest := now.Add(-s.Retention().MaxAge).UnixMilli()
	for key, t := range trails.scan(s, "") {
		list := t.all()
		// After a step back of the clock, a revision may look older than the one before it.
		for i, r := range slices.Backward(list) {
			if r.Time < oldest {
				shortened = append(shortened, keyedTrail{key, newTrail(key, list[i+1:])})
				break
			}
		}
	}
	return shortened
}

// versionsOf lists a subject's versions, oldest first, from its trail and its live content.
func versionsOf(name string, t *trail, live content) (versions []model.Version) {
	own, oldest := t.all(), live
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
			Name: name, Index: r.Index, Change: r.Change, Time: r.time(), Author: r.Author, Value: after.Value, Flags: after.Flags,
		})
	}
	if live.Index != 0 {
		versions[len(versions)-1].Current = true
	}
	return versions
}

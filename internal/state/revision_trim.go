package state

import (
	"cmp"
	"slices"
	"strings"
)

// trimRevisions brings the revisions back within their size, once an entry is applied.
// It reads them all, so it frees a quarter of the room at a time.
//
// Room is shared out down the tree of names: between the kinds of subject, between the
// folders of each, and so on to single keys. Whatever needs less than an equal share
// keeps all, so a busy key or folder loses only its own past.
func (tx *Mutation) trimRevisions() {
	limit := tx.Retention().MaxSize
	if tx.Retained <= limit {
		return
	}
	var t trimmer
	t.fit(branch{trails: tx.trailsUnder(""), size: tx.Retained}, trimmedSize(limit))
	tx.replaceTrails(t.shortened)
}

func trimmedSize(limit int64) int64 { return limit - limit/4 }

type trimmer struct{ shortened []keyedTrail }

// A branch is the trails of one folder or subject, in the order of their keys.
type branch struct {
	trails []keyedTrail
	size   int64
	latest uint64 // the highest index
}

// minFairShare is the least share at which small branches are spared. Below it they are
// so many that sparing them would keep old, short values in place of new ones.
const minFairShare = 16 << 10

// fit shortens enough of a branch for it to fit in room, and returns the size of the rest.
func (t *trimmer) fit(b branch, room int64) int64 {
	if b.size <= room {
		return b.size
	}
	if len(b.trails) == 1 {
		only := b.trails[0]
		only.trail = only.within(only.key, room)
		t.shortened = append(t.shortened, only)
		return only.size()
	}

	children, left := b.split(), room
	if share := fairShare(children, room); share >= minFairShare {
		children = slices.DeleteFunc(children, func(child branch) bool {
			spared := child.size <= share
			if spared {
				left -= child.size
			}
			return spared
		})
	}
	// What one cannot use goes to those that changed more recently. Ties keep the order of keys.
	slices.SortFunc(children, func(a, b branch) int {
		if a.latest != b.latest {
			return cmp.Compare(a.latest, b.latest)
		}
		return strings.Compare(a.trails[0].key, b.trails[0].key)
	})
	for i, child := range children {
		left -= t.fit(child, left/int64(len(children)-i))
	}
	return room - left
}

// fairShare returns the most that each branch may have, if those that need less leave
// the rest to the others.
func fairShare(branches []branch, room int64) int64 {
	sizes := make([]int64, len(branches))
	for i, b := range branches {
		sizes[i] = b.size
	}
	slices.Sort(sizes)
	for i, size := range sizes {
		if share := room / int64(len(sizes)-i); size > share {
			return share
		}
		room -= size
	}
	return sizes[len(sizes)-1]
}

// split divides a branch of several subjects at the first folder in which they differ.
func (b branch) split() (children []branch) {
	first, last := b.trails[0].key, b.trails[len(b.trails)-1].key
	shared := 0
	for shared < min(len(first), len(last)) && first[shared] == last[shared] {
		shared++
	}
	start, name := 0, ""
	for i, t := range b.trails {
		own := t.key[shared:]
		if slash := strings.IndexByte(own, '/'); slash >= 0 {
			own = own[:slash+1]
		}
		if i == 0 || own != name {
			children, start, name = append(children, branch{}), i, own
		}
		child := &children[len(children)-1]
		child.trails = b.trails[start : i+1]
		child.size += t.Size
		child.latest = max(child.latest, t.latest().Index)
	}
	return children
}

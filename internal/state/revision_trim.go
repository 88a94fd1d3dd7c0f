package state

import (
	"cmp"
	"slices"
	"strings"
)

// trimRevisions brings the revisions back within their size, once an entry is applied.
// It reads them all, so it frees an eighth of the room at a time.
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
	t.fit(branch{revisions: tx.storedRevisions(""), size: tx.Retained}, trimmedSize(limit))
	tx.forgetRevisions(t.doomed)
}

func trimmedSize(limit int64) int64 { return limit - limit/8 }

type trimmer struct{ doomed []storedRevision }

// A branch is the revisions of one folder or subject, in the order of their keys.
type branch struct {
	revisions []storedRevision
	size      int64
	latest    uint64 // the highest index
}

// minFairShare is the least share at which small branches are spared. Below it they are
// so many that sparing them would keep old, short values in place of new ones.
const minFairShare = 16 << 10

// fit dooms enough of a branch for it to fit in room, and returns the size of the rest.
func (t *trimmer) fit(b branch, room int64) int64 {
	if b.size <= room {
		return b.size
	}
	if b.revisions[0].subject() == b.revisions[len(b.revisions)-1].subject() {
		for _, r := range b.revisions {
			if b.size > room {
				t.doomed, b.size = append(t.doomed, r), b.size-r.size()
			}
		}
		return b.size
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
		return strings.Compare(a.revisions[0].key, b.revisions[0].key)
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
	first, last := b.revisions[0].subject(), b.revisions[len(b.revisions)-1].subject()
	shared := 0
	for shared < min(len(first), len(last)) && first[shared] == last[shared] {
		shared++
	}
	start, name := 0, ""
	for i, r := range b.revisions {
		own := r.subject()[shared:]
		if slash := strings.IndexByte(own, '/'); slash >= 0 {
			own = own[:slash+1]
		}
		if i == 0 || own != name {
			children, start, name = append(children, branch{}), i, own
		}
		child := &children[len(children)-1]
		child.revisions = b.revisions[start : i+1]
		child.size += r.size()
		child.latest = max(child.latest, r.index())
	}
	return children
}

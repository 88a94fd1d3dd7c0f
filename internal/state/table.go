package state

import (
	"iter"
	"strings"

	"github.com/tidwall/btree"
)

// treeDegree trades the bytes copied per write against the depth of a lookup.
const treeDegree = 12

// A table is an ordered map in the state. Declaring one is all it takes to have
// it saved, loaded and hashed. Its name is part of the snapshot format.
//
// A stored value is shared with older snapshots: put a changed copy instead of
// changing it.
type table[V any] struct {
	name string
	slot int
}

// anyTable is what a snapshot needs of a table, whatever it holds.
type anyTable interface {
	tableName() string
	newTree() any
	len(*Snapshot) int
	save(*Snapshot, *frameWriter) error
	load(s *Snapshot, r *frameReader, count int) error
}

var tables []anyTable

func newTable[V any](name string) table[V] {
	t := table[V]{name: name, slot: len(tables)}
	tables = append(tables, t)
	return t
}

func (t table[V]) tableName() string { return t.name }
func (t table[V]) newTree() any      { return btree.NewMap[string, V](treeDegree) }

func (t table[V]) tree(s *Snapshot) *btree.Map[string, V] {
	return s.trees[t.slot].(*btree.Map[string, V])
}

func (t table[V]) len(s *Snapshot) int { return t.tree(s).Len() }

// get returns the value at key, or the zero value.
func (t table[V]) get(s *Snapshot, key string) V {
	value, _ := t.tree(s).Get(key)
	return value
}

// scan yields the entries whose keys start with prefix, in order. Do not write
// to the same table until the loop is over.
func (t table[V]) scan(s *Snapshot, prefix string) iter.Seq2[string, V] {
	return t.scanFrom(s, prefix, prefix)
}

// scanFrom is scan, starting at the first key that is not before from.
func (t table[V]) scanFrom(s *Snapshot, prefix, from string) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		t.tree(s).Ascend(from, func(key string, value V) bool {
			return strings.HasPrefix(key, prefix) && yield(key, value)
		})
	}
}

// holds reports whether any key starts with prefix.
func (t table[V]) holds(s *Snapshot, prefix string) bool {
	for range t.scan(s, prefix) {
		return true
	}
	return false
}

// keys returns the keys that start with prefix, in order.
func (t table[V]) keys(s *Snapshot, prefix string) []string {
	var keys []string
	for key := range t.scan(s, prefix) {
		keys = append(keys, key)
	}
	return keys
}

// values returns the values whose keys start with prefix, in key order.
func (t table[V]) values(s *Snapshot, prefix string) []V {
	var values []V
	for _, value := range t.scan(s, prefix) {
		values = append(values, value)
	}
	return values
}

func (t table[V]) writable(tx *Mutation) *btree.Map[string, V] {
	tx.writes++
	if !tx.owned[t.slot] {
		tx.trees[t.slot], tx.owned[t.slot] = t.tree(tx.Snapshot).Copy(), true
	}
	return t.tree(tx.Snapshot)
}

// inBulk returns the tree for many changes, which are undone as one. It counts as a change.
func (t table[V]) inBulk(tx *Mutation) *btree.Map[string, V] {
	before, owned := t.tree(tx.Snapshot), tx.owned[t.slot]
	tx.undo = append(tx.undo, func() { tx.trees[t.slot], tx.owned[t.slot] = before, owned })
	tx.owned[t.slot] = false
	return t.writable(tx)
}

// put stores value at key. It counts as a change even if the value is the same.
func (t table[V]) put(tx *Mutation, key string, value V) {
	tree := t.writable(tx)
	if old, replaced := tree.Set(key, value); replaced {
		tx.undo = append(tx.undo, func() { tree.Set(key, old) })
	} else {
		tx.undo = append(tx.undo, func() { tree.Delete(key) })
	}
}

// delete removes key, and reports whether it was there.
func (t table[V]) delete(tx *Mutation, key string) bool {
	// Looking first spares a miss the copy of its path.
	if _, found := t.tree(tx.Snapshot).Get(key); !found {
		return false
	}
	tree := t.writable(tx)
	old, _ := tree.Delete(key)
	tx.undo = append(tx.undo, func() { tree.Set(key, old) })
	return true
}

// join makes one key of several parts, which must not hold NUL bytes. Keys sort
// by their first part first, and join(a, "") is a prefix of every join(a, b).
func join(parts ...string) string { return strings.Join(parts, "\x00") }

// split undoes join.
func split(key string) []string { return strings.Split(key, "\x00") }

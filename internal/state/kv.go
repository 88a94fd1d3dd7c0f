package state

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"muster/internal/model"
)

var (
	kvEntries = newTable[*model.KVEntry]("kv")
	kvDeleted = newTombstones("kv.deleted")
)

// These topics take their indexes from the entries and tombstones themselves.
const (
	kindKey       = "kv"
	kindKeyPrefix = "kv.prefix"
)

// KeyTopic is the topic of one key.
func KeyTopic(key string) Topic { return Topic{kindKey, key} }

// KeyPrefixTopic is the topic of every key that starts with prefix.
func KeyPrefixTopic(prefix string) Topic { return Topic{kindKeyPrefix, prefix} }

// keyIndex is the key's ModifyIndex while it exists, which Patroni relies on.
func (s *Snapshot) keyIndex(key string) uint64 {
	if entry := s.Key(key); entry != nil {
		return entry.ModifyIndex
	}
	return kvDeleted.deletedAt(s, key)
}

func (s *Snapshot) prefixIndex(prefix string) uint64 {
	index := s.Floor
	for _, entry := range kvEntries.scan(s, prefix) {
		index = max(index, entry.ModifyIndex)
	}
	for _, deleted := range kvDeleted.scan(s, prefix) {
		index = max(index, deleted)
	}
	return index
}

// Key returns the entry at key, or nil.
func (s *Snapshot) Key(key string) *model.KVEntry { return kvEntries.get(s, key) }

// KeysUnder returns the entries whose keys start with prefix, in order.
func (s *Snapshot) KeysUnder(prefix string) []*model.KVEntry { return kvEntries.values(s, prefix) }

// KeyNames returns the keys that start with prefix and pass keep, in order. Each
// is cut after the first separator that follows the prefix, and listed once.
func (s *Snapshot) KeyNames(prefix, separator string, keep func(key string) bool) []string {
	var names []string
	for key := range kvEntries.scan(s, prefix) {
		name := key
		if i := strings.Index(key[len(prefix):], separator); separator != "" && i >= 0 {
			name = key[:len(prefix)+i+len(separator)]
		}
		if (len(names) == 0 || names[len(names)-1] != name) && keep(key) {
			names = append(names, name)
		}
	}
	return names
}

// KVSet stores a value.
type KVSet struct {
	Key   string
	Value []byte
	Flags uint64  `cbor:",omitzero"`
	CAS   *uint64 `cbor:",omitzero"` // the ModifyIndex expected; 0 for a key that must not exist

	Acquire string `cbor:",omitzero"` // a session that must get, or already hold, the key's lock
	Release string `cbor:",omitzero"` // a session that must hold the lock, and gives it up

	// TTL has the key deleted after that long. A write without one makes the key last.
	TTL time.Duration `cbor:",omitzero" level:"2"`
}

// SetKey stores a value, and reports false if its condition did not hold.
var SetKey = command("kv.set", (*Mutation).setKey)

func (tx *Mutation) setKey(set KVSet) (bool, error) {
	entry := model.KVEntry{Key: set.Key}
	old := tx.Key(set.Key)
	if old != nil {
		entry = *old
	}
	if set.CAS != nil && *set.CAS != entry.ModifyIndex {
		return false, nil
	}
	if ok, err := tx.changeLock(&entry, set); !ok {
		return false, err
	}
	entry.Value, entry.Flags = set.Value, set.Flags
	tx.putKey(old, entry)
	tx.setKeyTTL(set.Key, set.TTL)
	return true, nil
}

// putKey stores entry in place of old, which may be nil, unless that would change nothing.
func (tx *Mutation) putKey(old *model.KVEntry, entry model.KVEntry) {
	if len(entry.Value) == 0 {
		entry.Value = nil // shown as null, as Consul does
	}
	switch {
	case old == nil:
		entry.Indexes = tx.stamp(model.Indexes{})
		kvDeleted.delete(tx, entry.Key)
	case old.Flags == entry.Flags && old.Session == entry.Session && old.LockIndex == entry.LockIndex &&
		bytes.Equal(old.Value, entry.Value):
		return
	default:
		entry.Indexes = tx.stamp(old.Indexes)
	}
	tx.recordHolder(old, entry.Key, entry.Session)
	tx.reviseKey(old, &entry)
	kvEntries.put(tx, entry.Key, &entry)
	tx.wake(KeyTopic(entry.Key))
}

// KVDelete removes a key, or every key with a prefix.
type KVDelete struct {
	Key     string
	Recurse bool    `cbor:",omitzero"`
	CAS     *uint64 `cbor:",omitzero"` // the ModifyIndex expected
	// Purge also forgets the revisions, of keys that are already gone too.
	Purge bool `cbor:",omitzero" level:"2"`
}

// DeleteKey removes keys, and reports false if its condition did not hold. As in
// Consul, a key that is already gone counts as deleted whatever index was expected.
var DeleteKey = command("kv.delete", (*Mutation).deleteKeys)

func (tx *Mutation) deleteKeys(del KVDelete) (bool, error) {
	if del.Recurse {
		doomed := tx.KeysUnder(del.Key)
		if !del.Purge {
			tx.reviseDeletedTree(del.Key, doomed)
		}
		tx.dropKeys(doomed)
	} else {
		if old := tx.Key(del.Key); old != nil && del.CAS != nil && *del.CAS != old.ModifyIndex {
			return false, nil
		}
		tx.deleteKey(del.Key)
	}
	if del.Purge {
		tx.forgetKeyRevisions(del.Key, del.Recurse)
	}
	return true, nil
}

func (tx *Mutation) deleteKey(key string) {
	if old := tx.Key(key); old != nil {
		tx.reviseDeletedKey(old, revision{Change: model.Deleted})
		tx.dropKey(key)
	}
}

// dropKey removes a key that exists, and records no revision.
func (tx *Mutation) dropKey(key string) {
	tx.recordHolder(tx.Key(key), key, "")
	tx.setKeyTTL(key, 0)
	kvEntries.delete(tx, key)
	kvDeleted.bury(tx, key)
	tx.wake(KeyTopic(key))
}

// dropKeys is dropKey for many keys, in order. Writes wait for it, so it does
// as little for each key as it can.
func (tx *Mutation) dropKeys(doomed []*model.KVEntry) {
	if len(doomed) == 0 {
		return
	}
	entries, graves := kvEntries.inBulk(tx), kvDeleted.inBulk(tx)
	tx.touched = slices.Grow(tx.touched, len(doomed))
	for _, entry := range doomed {
		tx.recordHolder(entry, entry.Key, "")
		tx.setKeyTTL(entry.Key, 0)
		entries.Delete(entry.Key)
		graves.Load(entry.Key, tx.index())
		tx.wake(KeyTopic(entry.Key))
	}
}

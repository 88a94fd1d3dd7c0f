package state

import (
	"errors"
	"fmt"

	"muster/internal/model"
)

// The texts of these errors are Consul's, which clients log and sometimes match.

func (s *Snapshot) readKeyOp(verb model.Verb, want *model.KVEntry, room int) ([]model.TxnResult, error) {
	key, entry := want.Key, s.Key(want.Key)
	switch verb {
	case model.VerbGet:
		if entry == nil {
			return nil, fmt.Errorf("key %q doesn't exist", key)
		}
		return []model.TxnResult{{KV: entry}}, nil
	case model.VerbGetOrEmpty:
		if entry == nil {
			entry = &model.KVEntry{Key: key}
		}
		return []model.TxnResult{{KV: entry}}, nil
	case model.VerbGetTree:
		return s.readTree(key, room), nil
	case model.VerbCheckNotExists:
		if entry != nil {
			return nil, fmt.Errorf("key %q exists", key)
		}
		return nil, nil
	case model.VerbCheckIndex:
		if entry == nil {
			return nil, fmt.Errorf("failed to check index, key %q doesn't exist", key)
		}
		if entry.ModifyIndex != want.ModifyIndex {
			return nil, fmt.Errorf("failed index check for key %q, current modify index %d != %d",
				key, entry.ModifyIndex, want.ModifyIndex)
		}
		return withoutValue(entry), nil
	case model.VerbCheckSession:
		if entry == nil {
			return nil, fmt.Errorf("failed to check session, key %q doesn't exist", key)
		}
		if entry.Session != want.Session {
			return nil, fmt.Errorf("failed session check for key %q, current session %q != %q", key, entry.Session, want.Session)
		}
		return withoutValue(entry), nil
	}
	return nil, unknownVerb(verb)
}

func (tx *Mutation) writeKeyOp(verb model.Verb, want *model.KVEntry) ([]model.TxnResult, error) {
	key := want.Key
	if (verb == model.VerbLock || verb == model.VerbUnlock) && want.Session == "" {
		return nil, errors.New("missing session")
	}
	set := KVSet{Key: key, Value: want.Value, Flags: want.Flags}
	var refusal string
	switch verb {
	case model.VerbDelete, model.VerbDeleteTree, model.VerbDeleteCAS:
		return nil, tx.deleteKeyOp(verb, want)
	case model.VerbSet:
	case model.VerbCAS:
		set.CAS, refusal = &want.ModifyIndex, "failed to set key %q, index is stale"
	case model.VerbLock:
		set.Acquire, refusal = want.Session, "failed to lock key %q, lock is already held"
		if tx.lockDelayed(key) {
			refusal = "failed to lock key %q due to lock delay"
		}
	case model.VerbUnlock:
		set.Release, refusal = want.Session, "failed to unlock key %q, lock isn't held, or is held by another session"
	default:
		return nil, unknownVerb(verb)
	}
	ok, err := tx.setKey(set)
	if err != nil {
		return nil, err
	}
	if !ok {
		return nil, fmt.Errorf(refusal, key)
	}
	return withoutValue(tx.Key(key)), nil
}

func (tx *Mutation) deleteKeyOp(verb model.Verb, want *model.KVEntry) error {
	del := KVDelete{Key: want.Key, Recurse: verb == model.VerbDeleteTree}
	if verb == model.VerbDeleteCAS {
		del.CAS = &want.ModifyIndex
	}
	ok, err := tx.deleteKeys(del)
	if err == nil && !ok {
		return fmt.Errorf("failed to delete key %q, index is stale", want.Key)
	}
	return err
}

// withoutValue is the result of every verb but the gets.
func withoutValue(entry *model.KVEntry) []model.TxnResult {
	bare := *entry
	bare.Value = nil
	return []model.TxnResult{{KV: &bare}}
}

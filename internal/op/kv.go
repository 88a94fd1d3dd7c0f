package op

import (
	"cmp"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// GetKey reads one key. The reply is nil if it is missing.
var GetKey = read(Read[string, *model.KVEntry]{
	Name:  "KV.Get",
	Topic: state.KeyTopic,
	Allow: func(rights *acl.Rights, key string) error { return rights.Require(acl.Key, key, acl.Read) },
	Run:   func(s *state.Snapshot, key string) (*model.KVEntry, error) { return s.Key(key), nil },
})

// ListKeys reads every entry with a prefix.
var ListKeys = read(Read[string, []*model.KVEntry]{
	Name:  "KV.List",
	Topic: state.KeyPrefixTopic,
	Allow: allowListing,
	Run:   func(s *state.Snapshot, prefix string) ([]*model.KVEntry, error) { return s.KeysUnder(prefix), nil },
	Filter: func(rights *acl.Rights, entries []*model.KVEntry) ([]*model.KVEntry, bool) {
		return visible(entries, func(e *model.KVEntry) bool { return rights.Allows(acl.Key, e.Key, acl.Read) })
	},
})

// KeyNamesRequest asks for the keys with a prefix, cut at the next separator.
type KeyNamesRequest struct{ Prefix, Separator string }

// ListKeyNames reads keys without their values.
var ListKeyNames = read(Read[KeyNamesRequest, []string]{
	Name:  "KV.ListNames",
	Topic: func(q KeyNamesRequest) state.Topic { return state.KeyPrefixTopic(q.Prefix) },
	Allow: func(rights *acl.Rights, q KeyNamesRequest) error { return allowListing(rights, q.Prefix) },
	// A folder shows only if a key inside it is readable, so filter before cutting.
	RunAs: func(s *state.Snapshot, rights *acl.Rights, q KeyNamesRequest) (names []string, filtered bool, _ error) {
		names = s.KeyNames(q.Prefix, q.Separator, func(key string) bool {
			readable := rights.Allows(acl.Key, key, acl.Read)
			filtered = filtered || !readable
			return readable
		})
		return names, filtered, nil
	},
})

func allowListing(rights *acl.Rights, prefix string) error {
	if !rights.Defaults().EnforceKeyList {
		return nil
	}
	return rights.Require(acl.Key, prefix, acl.List)
}

// SetKey stores a value, and replies false if its condition did not hold.
var SetKey = setKey("KV.Set")

// SetExpiringKey is SetKey with a TTL. Release 0.1.0 would ignore that, but refuses this name.
var SetExpiringKey = setKey("KV.SetExpiring")

func setKey(name string) *Write[state.KVSet, bool] {
	return write(Write[state.KVSet, bool]{
		Name: name,
		Allow: func(rights *acl.Rights, _ *state.Snapshot, set state.KVSet) error {
			return rights.Require(acl.Key, set.Key, acl.Write)
		},
		Prepare: func(_ *state.Snapshot, set state.KVSet) (state.KVSet, error) {
			if set.TTL != 0 {
				return set, cmp.Or(model.ValidateTTL(set.TTL), model.ValidateKey(set.Key))
			}
			return set, model.ValidateKey(set.Key)
		},
		Command: state.SetKey,
		Timer:   []string{"kvs", "apply"},
	})
}

// DeleteKey removes a key or a tree, and replies false if its condition did not hold.
var DeleteKey = deleteKey("KV.Delete")

// PurgeKey is DeleteKey with Purge, under a name of its own for the same reason.
var PurgeKey = deleteKey("KV.Purge")

func deleteKey(name string) *Write[state.KVDelete, bool] {
	return write(Write[state.KVDelete, bool]{
		Name: name,
		Allow: func(rights *acl.Rights, _ *state.Snapshot, del state.KVDelete) error {
			return requireKeyWrite(rights, del.Key, del.Recurse)
		},
		Command: state.DeleteKey,
		Timer:   []string{"kvs", "apply"},
	})
}

func requireKeyWrite(rights *acl.Rights, key string, recurse bool) error {
	if recurse {
		return rights.RequireAll(acl.Key, key, acl.Write)
	}
	return rights.Require(acl.Key, key, acl.Write)
}

func allowUndelete(rights *acl.Rights, _ *state.Snapshot, u state.KVUndelete) error {
	return requireKeyWrite(rights, u.Key, u.Recurse)
}

// UndeleteKeys brings back what a delete took.
var UndeleteKeys = write(Write[state.KVUndelete, model.Undelete]{
	Name: "KV.Undelete", Allow: allowUndelete, Command: state.UndeleteKeys,
	// Planning reads much, so a request that is bound to fail is kept out of the log.
	Prepare: func(s *state.Snapshot, u state.KVUndelete) (state.KVUndelete, error) {
		_, err := s.PlanUndelete(u)
		return u, err
	},
})

// PlanUndelete tells what UndeleteKeys would do.
var PlanUndelete = action(Action[state.KVUndelete, model.Undelete]{Name: "KV.PlanUndelete", ReadOnly: true, Allow: allowUndelete})

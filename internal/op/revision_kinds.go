package op

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"muster/internal/acl"
	"muster/internal/mesh/entry"
	"muster/internal/model"
	"muster/internal/state"
)

// A subjectKind is how the versions of one kind of subject are guarded, read and written back.
type subjectKind struct {
	// require checks the right to read or write the subject with a name.
	require func(rights *acl.Rights, name string, access acl.Access) error
	// global says that the primary datacenter makes the changes, and so knows their authors.
	global   bool
	versions func(s *state.Snapshot, name string) ([]model.Version, error)
	// modifyIndex is that of a subject, by the name that its versions have. It is 0 if there is none.
	modifyIndex func(s *state.Snapshot, name string) uint64
	// restore writes a version again, if the subject still has the ModifyIndex cas.
	restore func(ctx context.Context, p state.Proposer, s *state.Snapshot, rights *acl.Rights, version model.Version, cas uint64) error
}

var subjectKinds = map[model.SubjectKind]subjectKind{
	model.KeySubject: {
		require: func(rights *acl.Rights, key string, access acl.Access) error {
			return rights.Require(acl.Key, key, access)
		},
		versions: func(s *state.Snapshot, key string) ([]model.Version, error) { return s.KeyVersions(key), nil },
		modifyIndex: func(s *state.Snapshot, key string) uint64 {
			return cmp.Or(s.Key(key), &model.KVEntry{}).ModifyIndex
		},
		restore: func(ctx context.Context, p state.Proposer, _ *state.Snapshot, _ *acl.Rights, v model.Version, cas uint64) error {
			written, err := state.SetKey.Submit(ctx, p, state.KVSet{Key: v.Name, Value: v.Value, Flags: v.Flags, CAS: &cas})
			if err == nil && !written {
				return errChangedSince(v.Name, cas)
			}
			return err
		},
	},
	model.PolicySubject: {
		require: func(rights *acl.Rights, _ string, access acl.Access) error { return requireACL(rights, access) },
		global:  true,
		versions: func(s *state.Snapshot, name string) ([]model.Version, error) {
			return state.RecordVersions(s, state.Policies, s.PolicyID(name))
		},
		modifyIndex: func(s *state.Snapshot, id string) uint64 { return state.Policies.Indexes(s, id).ModifyIndex },
		restore: func(ctx context.Context, p state.Proposer, _ *state.Snapshot, _ *acl.Rights, v model.Version, cas uint64) error {
			w := state.RecordWrite[model.Policy]{Create: cas == 0, CAS: &cas}
			if err := json.Unmarshal(v.Value, &w.Record); err != nil {
				return err
			}
			_, err := state.Policies.Set.Submit(ctx, p, w)
			return err
		},
	},
	model.EntrySubject: {
		require: func(rights *acl.Rights, id string, access acl.Access) error {
			kind, name, _ := strings.Cut(id, "/")
			key := entry.Key{Kind: entry.Kind(kind), Name: name}
			if access == acl.Read {
				return entry.AllowRead(rights, key)
			}
			return entry.AllowChange(rights, key)
		},
		global:      true,
		versions:    entryVersions,
		modifyIndex: func(s *state.Snapshot, id string) uint64 { return state.ConfigEntries.Indexes(s, id).ModifyIndex },
		restore:     restoreEntry,
	},
}

// entryVersions names each version as it spelt its name, since entries ignore case and ACLs do not.
func entryVersions(s *state.Snapshot, id string) ([]model.Version, error) {
	versions, err := state.RecordVersions(s, state.ConfigEntries, id)
	for i, v := range versions {
		var key entry.Key
		switch {
		case v.Value != nil:
			if err := json.Unmarshal(v.Value, &key); err != nil {
				return nil, err
			}
			versions[i].Name = string(key.Kind) + "/" + key.Name
		case i > 0:
			versions[i].Name = versions[i-1].Name
		}
	}
	return versions, err
}

// restoreEntry checks an old entry as if the caller had just written it.
func restoreEntry(ctx context.Context, p state.Proposer, s *state.Snapshot, rights *acl.Rights, v model.Version, cas uint64) error {
	e, err := entry.Parse(string(v.Value))
	if err != nil {
		return err
	}
	if err := cmp.Or(entry.AllowWrite(rights, e), allowChangeOfStored(rights, s, e.Head().Key())); err != nil {
		return err
	}
	record, err := entry.Prepare(e)
	if err != nil {
		return err
	}
	outcome, err := state.SetEntry.Submit(ctx, p, state.EntryWrite{Record: *record, CAS: &cas})
	if err == nil && !outcome.Written {
		return errChangedSince(v.Name, cas)
	}
	return err
}

func errChangedSince(name string, index uint64) error {
	return model.ErrConflict.Errorf("nothing was written: %.200q has changed, and its ModifyIndex is no longer %d", name, index)
}

func requireSubject(rights *acl.Rights, subject model.Subject, access acl.Access) error {
	kind, known := subjectKinds[subject.Kind]
	if !known {
		return model.ErrInvalid.Errorf("there is no history of the kind %.100q", subject.Kind)
	}
	return kind.require(rights, subject.Name, access)
}

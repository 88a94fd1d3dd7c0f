package op

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// History is read by actions, not reads: what is kept shrinks without a change of any
// index, and no agent may go on serving a copy of what was purged.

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
	restore func(ctx context.Context, p state.Proposer, s *state.Snapshot, version model.Version, cas uint64) error
}

var subjectKinds = map[model.SubjectKind]subjectKind{
	model.KeySubject: {
		require: func(rights *acl.Rights, key string, access acl.Access) error {
			return rights.Require(acl.Key, key, access)
		},
		versions: func(s *state.Snapshot, key string) ([]model.Version, error) { return s.KeyVersions(key, false), nil },
		modifyIndex: func(s *state.Snapshot, key string) uint64 {
			return cmp.Or(s.Key(key), &model.KVEntry{}).ModifyIndex
		},
		restore: func(ctx context.Context, p state.Proposer, _ *state.Snapshot, v model.Version, cas uint64) error {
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
		restore: func(ctx context.Context, p state.Proposer, _ *state.Snapshot, v model.Version, cas uint64) error {
			w := state.RecordWrite[model.Policy]{Create: cas == 0, CAS: &cas}
			if err := json.Unmarshal(v.Value, &w.Record); err != nil {
				return err
			}
			_, err := state.Policies.Set.Submit(ctx, p, w)
			return err
		},
	},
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

// VersionsRequest asks for the versions of a subject, or the changes to the keys under a prefix.
type VersionsRequest struct {
	model.Subject
	Recurse bool
	Since   time.Time
	Limit   int
}

// ListVersions reads versions, newest first. Its handler is Versions.
var ListVersions = action(Action[VersionsRequest, []model.Version]{
	Name: "History.Versions", ReadOnly: true,
	Allow: func(rights *acl.Rights, _ *state.Snapshot, q VersionsRequest) error {
		if q.Recurse && q.Kind == model.KeySubject {
			return allowListing(rights, q.Name)
		}
		return requireSubject(rights, q.Subject, acl.Read)
	},
	ToPrimary: func(_ Secondary, q VersionsRequest) (bool, error) { return subjectKinds[q.Kind].global, nil },
})

// Versions answers ListVersions. An old value may be a secret that was rotated to shut
// out today's readers, so whoever may not write a subject learns only when it changed.
func Versions(s *state.Snapshot, rights *acl.Rights, q VersionsRequest) (versions []model.Version, err error) {
	kind, listing := subjectKinds[q.Kind], q.Recurse && q.Kind == model.KeySubject
	if listing {
		versions = s.KeyVersions(q.Name, true)
	} else if versions, err = kind.versions(s, q.Name); err != nil {
		return nil, err
	}
	versions = slices.DeleteFunc(versions, func(v model.Version) bool {
		return v.Time.Before(q.Since) || listing && (v.Change == "" || kind.require(rights, v.Name, acl.Read) != nil)
	})
	slices.SortStableFunc(versions, func(a, b model.Version) int { return cmp.Compare(b.Index, a.Index) })
	versions = versions[:min(len(versions), max(q.Limit, 0))]
	for i, v := range versions {
		if kind.require(rights, v.Name, acl.Write) != nil {
			versions[i] = model.Version{Name: v.Name, Index: v.Index, Change: v.Change, Time: v.Time, Current: v.Current, Expires: v.Expires, Hidden: true}
		}
		if listing {
			versions[i].Value = nil // live values have no bound in sum
		}
	}
	return versions, nil
}

// RollbackRequest asks to write an earlier version again.
type RollbackRequest struct {
	model.Subject
	To     uint64  // the version's index; 0 for the last value before the present one
	CAS    *uint64 // the ModifyIndex that the subject must have; 0 if it must not exist
	DryRun bool
}

// RollBack is served by ApplyRollback. It is not repeated: a second attempt would go back further.
var RollBack = action(Action[RollbackRequest, model.Rollback]{
	Name: "History.RollBack",
	Allow: func(rights *acl.Rights, _ *state.Snapshot, q RollbackRequest) error {
		return requireSubject(rights, q.Subject, acl.Write)
	},
	ToPrimary: func(_ Secondary, q RollbackRequest) (bool, error) { return subjectKinds[q.Kind].global, nil },
})

// ApplyRollback answers RollBack.
func ApplyRollback(ctx context.Context, p state.Proposer, s *state.Snapshot, q RollbackRequest) (plan model.Rollback, _ error) {
	kind := subjectKinds[q.Kind]
	versions, err := kind.versions(s, q.Name)
	if err != nil {
		return plan, err
	}
	for _, v := range versions {
		if v.Current {
			plan.From = &v
		}
		if !v.Change.Removes() && (v.Index == q.To || q.To == 0 && !v.Current) {
			plan.To = v
		}
	}
	switch {
	case plan.To.Index == 0 && q.To == 0:
		return plan, model.ErrNotFound.Errorf("history keeps no earlier value of %.200q", q.Name)
	case plan.To.Index == 0:
		return plan, model.ErrNotFound.Errorf("history keeps no value of %.200q with the index %d", q.Name, q.To)
	}
	plan.ModifyIndex = kind.modifyIndex(s, plan.To.Name)
	if q.CAS != nil && *q.CAS != plan.ModifyIndex {
		return plan, errChangedSince(q.Name, *q.CAS)
	}
	if q.DryRun {
		return plan, nil
	}
	return plan, kind.restore(ctx, p, s, plan.To, plan.ModifyIndex)
}

// RetentionStatus is the bounds on history, and how much there is.
type RetentionStatus struct {
	model.Retention
	Size int64
}

// GetRetention reads the bounds on history.
var GetRetention = action(Action[None, RetentionStatus]{
	Name: "History.GetRetention", ReadOnly: true, Allow: requires[None](acl.Operator, acl.Read),
})

// SetRetention changes them.
var SetRetention = write(Write[model.Retention, None]{
	Name: "History.SetRetention", Allow: requires[model.Retention](acl.Operator, acl.Write),
	Prepare: func(_ *state.Snapshot, r model.Retention) (model.Retention, error) { return r, r.Validate() },
	Command: state.SetRetention,
})

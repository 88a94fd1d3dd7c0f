package op

import (
	"cmp"
	"context"
	"slices"
	"time"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// History is read by actions, not reads: what is kept shrinks without a change of any
// index, and no agent may go on serving a copy of what was purged.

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
		for v := range s.KeyChanges(q.Name) {
			if v.Time.Before(q.Since) || !rights.Allows(acl.Key, v.Name, acl.Read) {
				continue
			}
			if versions = append(versions, v); len(versions) > 2*q.Limit+1000 {
				versions = newest(versions, q.Limit)
			}
		}
	} else if versions, err = kind.versions(s, q.Name); err != nil {
		return nil, err
	}
	versions = newest(slices.DeleteFunc(versions, func(v model.Version) bool {
		return v.Time.Before(q.Since) || kind.require(rights, v.Name, acl.Read) != nil
	}), q.Limit)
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

func newest(versions []model.Version, limit int) []model.Version {
	slices.SortFunc(versions, func(a, b model.Version) int {
		return cmp.Or(cmp.Compare(b.Index, a.Index), cmp.Compare(b.Name, a.Name))
	})
	return versions[:min(len(versions), max(limit, 0), model.MaxHistoryLines)]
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
func ApplyRollback(ctx context.Context, p state.Proposer, s *state.Snapshot, rights *acl.Rights, q RollbackRequest) (plan model.Rollback, _ error) {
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
	// The plan shows both values, and each may spell the name otherwise than the request.
	for _, v := range []*model.Version{&plan.To, cmp.Or(plan.From, &plan.To)} {
		if err := kind.require(rights, v.Name, acl.Write); err != nil {
			return model.Rollback{}, err
		}
	}
	plan.ModifyIndex = kind.modifyIndex(s, plan.To.Name)
	if q.CAS != nil && *q.CAS != plan.ModifyIndex {
		return plan, errChangedSince(q.Name, *q.CAS)
	}
	if q.DryRun {
		return plan, nil
	}
	return plan, kind.restore(ctx, p, s, rights, plan.To, plan.ModifyIndex)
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

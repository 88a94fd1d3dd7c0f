package op

import (
	"cmp"
	"slices"

	"github.com/google/uuid"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// Records declares the usual operations on a collection. Fill in the first group of
// fields and call records, which adds the second.
type Records[T any] struct {
	Collection *state.Collection[T]
	Names      RecordNames
	// Resource is the permission, one that takes no name, to read or write any of the
	// records. With acl.ACL, every operation is refused while ACLs are off.
	Resource acl.Resource
	// Global has the primary datacenter make every change. Names.Changes gives the
	// others a copy.
	Global bool
	// Timer optionally starts the names of the metrics that time Set and Delete.
	Timer []string
	// Validate refuses a bad record before it enters the log.
	Validate func(*T) error

	// Get reads a record by its ID or else its name. The reply is nil if it is missing.
	Get *Read[model.Link, *T]
	// List reads every record.
	List *Read[None, []*T]
	// Set creates a record under a new UUID, or replaces one.
	Set *Write[state.RecordWrite[T], *T]
	// Delete removes the record with an ID.
	Delete *Write[string, bool]
}

// RecordNames are the operations' names on the wire. Leave out List to declare one with
// a filter instead. Changes names the read that secondary datacenters follow.
type RecordNames struct{ Get, List, Set, Delete, Changes string }

// records calls plain functions only. Go does not see the use of a variable by a generic
// method when it orders initialisation, and these need the table of operations.
func records[T any](r Records[T]) *Records[T] {
	declareReads(&r)
	declareWrites(&r)
	if r.Names.Changes != "" {
		declareFeed(&r)
	}
	return &r
}

// NeedsACLs reports whether the records exist only while ACLs are on.
func (r *Records[T]) NeedsACLs() bool { return r.Resource == acl.ACL }

func (r *Records[T]) require(rights *acl.Rights, access acl.Access) error {
	if r.NeedsACLs() {
		return requireACL(rights, access)
	}
	return rights.Require(r.Resource, "", access)
}

func declareReads[T any](r *Records[T]) {
	c := r.Collection
	r.Get = read(Read[model.Link, *T]{
		Name:  r.Names.Get,
		Topic: func(model.Link) state.Topic { return c.Topic() },
		Allow: func(rights *acl.Rights, _ model.Link) error { return r.require(rights, acl.Read) },
		Run: func(s *state.Snapshot, link model.Link) (*T, error) {
			return c.Show(s, cmp.Or(c.Get(s, link.ID), c.ByName(s, link.Name))), nil
		},
	})
	if r.Names.List == "" {
		return
	}
	r.List = read(Read[None, []*T]{
		Name:  r.Names.List,
		Topic: func(None) state.Topic { return c.Topic() },
		Allow: func(rights *acl.Rights, _ None) error { return r.require(rights, acl.Read) },
		Run: func(s *state.Snapshot, _ None) ([]*T, error) {
			all := c.All(s)
			for i, record := range all {
				all[i] = c.Show(s, record)
			}
			return all, nil
		},
	})
}

func declareWrites[T any](r *Records[T]) {
	r.Set = recordWrite(r, "upsert", Write[state.RecordWrite[T], *T]{Name: r.Names.Set, Prepare: r.prepare, Command: r.Collection.Set})
	r.Delete = recordWrite(r, "delete", Write[string, bool]{Name: r.Names.Delete, Command: r.Collection.Delete})
}

// recordWrite declares a write with the records' permission, routing and timer.
func recordWrite[T, Q, R any](r *Records[T], verb string, w Write[Q, R]) *Write[Q, R] {
	w.Allow = func(rights *acl.Rights, _ *state.Snapshot, _ Q) error { return r.require(rights, acl.Write) }
	switch {
	case r.Global && r.NeedsACLs():
		w.ToPrimary = whileACLsOn[Q]
	case r.Global:
		w.ToPrimary = always[Q]
	}
	if r.Timer != nil {
		w.Timer = append(slices.Clone(r.Timer), verb)
	}
	return write(w)
}

func (r *Records[T]) prepare(s *state.Snapshot, w state.RecordWrite[T]) (_ state.RecordWrite[T], err error) {
	c := r.Collection
	id := c.IDField(&w.Record)
	if w.Create {
		*id = uuid.NewString()
	}
	w.CAS, err = prepareCAS(s, c.Noun(), c.Indexes(s, *id), w.CAS)
	return w, cmp.Or(err, r.Validate(&w.Record))
}

// prepareCAS returns the index that apply is to check. During an upgrade from level 1 the
// log cannot carry one, so only the leader checks it, here. A missing record is left
// for apply to report.
func prepareCAS(s *state.Snapshot, noun string, stored model.Indexes, expected *uint64) (*uint64, error) {
	switch {
	case s.Level() >= 2:
		return expected, nil
	case stored.ModifyIndex == 0:
		return nil, nil
	}
	return nil, state.CheckUnchanged(noun, stored, expected)
}

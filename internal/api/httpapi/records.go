package httpapi

import (
	"strings"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/state"
)

// getRecord returns the handler that reads the record whose ID, or name/NAME, ends the path.
func getRecord[T any](records *op.Records[T]) handler {
	noun := records.Collection.Noun()
	missing := model.ErrNotFound.Errorf("Requested %s does not exist", noun)
	if records.NeedsACLs() {
		missing = errNoRecord(noun)
	}
	return func(r *request) (any, error) {
		link, err := r.link(noun)
		if err != nil {
			return nil, err
		}
		return serveRead(r, records.Get, link, func(record *T) (any, error) {
			if record == nil {
				return nil, missing
			}
			return record, nil
		})
	}
}

// setRecord stores a record from the request's body. It replaces the one whose ID ends
// the path, subject to ?cas, or creates one if the path has no ID.
func setRecord[T any](r *request, records *op.Records[T], record T) (_ *T, err error) {
	w := state.RecordWrite[T]{Record: record}
	id := records.Collection.IDField(&w.Record)
	if *id, w.Create, err = r.recordID(records.Collection.Noun(), *id); err != nil {
		return nil, err
	}
	if w.CAS, err = r.recordCAS(w.Create); err != nil {
		return nil, err
	}
	return call(r, records.Set, w)
}

// deleteRecord returns the handler that deletes the record whose ID ends the path.
func deleteRecord[T any](records *op.Records[T]) handler {
	return func(r *request) (any, error) {
		id, err := r.subject(records.Collection.Noun() + " ID")
		if err != nil {
			return nil, err
		}
		return call(r, records.Delete, id)
	}
}

// recordID returns the ID in the path, with which any in the body must agree.
// Without either, the record is to be created.
func (r *request) recordID(noun, inBody string) (id string, create bool, _ error) {
	switch {
	case r.rest == "" && inBody != "":
		return "", false, model.ErrInvalid.Errorf("Cannot specify an ID when creating a %s", noun)
	case inBody != "" && !strings.EqualFold(inBody, r.rest):
		return "", false, model.ErrInvalid.Errorf("The %s's ID in the URL and in the payload do not match", noun)
	}
	return r.rest, r.rest == "", nil
}

// recordCAS returns the ModifyIndex that an update expects, or nil for any.
func (r *request) recordCAS(create bool) (*uint64, error) {
	if create && r.flag("cas") {
		return nil, model.ErrInvalid.Errorf("?cas is for updates, and this request creates a record")
	}
	return r.number("cas")
}

// link returns what a path of the form ID or name/NAME names.
func (r *request) link(noun string) (model.Link, error) {
	if name, ok := strings.CutPrefix(r.rest, "name/"); ok {
		return model.Link{Name: name}, nil
	}
	id, err := r.subject(noun + " ID")
	return model.Link{ID: id}, err
}

package state

import (
	"strings"

	"muster/internal/model"
)

// RecordWrite creates a record, or replaces the one with its ID.
type RecordWrite[T any] struct {
	Record T
	Create bool
	CAS    *uint64 `cbor:",omitzero" level:"2"` // the ModifyIndex that the record must have
}

// CheckUnchanged returns model.ErrConflict if a record does not have the ModifyIndex
// that an update expects, if it expects one.
func CheckUnchanged(noun string, stored model.Indexes, expected *uint64) error {
	if expected != nil && *expected != stored.ModifyIndex {
		return model.ErrConflict.Errorf("the %s has changed since it was read: its ModifyIndex is %d, not %d", noun, stored.ModifyIndex, *expected)
	}
	return nil
}

func (c *Collection[T]) applySet(tx *Mutation, w RecordWrite[T]) (*T, error) {
	s, record := tx.Snapshot, w.Record
	id := *c.schema.id(&record)
	old := c.Get(s, id)
	if old == nil && !w.Create {
		return nil, model.ErrNotFound.Errorf("cannot find %s %q", c.schema.noun, id)
	}
	if err := c.checkNameIsFree(s, &record, old); err != nil {
		return nil, err
	}
	if old != nil {
		if err := CheckUnchanged(c.schema.noun, *c.schema.indexes(old), w.CAS); err != nil {
			return nil, err
		}
	}
	if c.schema.check != nil {
		if err := c.schema.check(s, &record, old); err != nil {
			return nil, err
		}
	}
	c.put(tx, record)
	return c.Show(s, c.Get(s, id)), nil
}

func (c *Collection[T]) checkNameIsFree(s *Snapshot, record, old *T) error {
	if c.schema.name == nil {
		return nil
	}
	name := c.schema.name(record)
	if other := c.ByName(s, name); other != nil && other != old {
		title := strings.ToUpper(c.schema.noun[:1]) + c.schema.noun[1:]
		return model.ErrInvalid.Errorf("Invalid %s: A %[1]s with Name %q already exists", title, name)
	}
	return nil
}

func (c *Collection[T]) applyDelete(tx *Mutation, id string) (bool, error) {
	if c.schema.checkDelete != nil {
		if err := c.schema.checkDelete(tx.Snapshot, id); err != nil {
			return false, err
		}
	}
	removed := c.remove(tx, id)
	if !removed {
		return false, model.ErrNotFound.Errorf("Cannot find %s to delete", c.schema.noun)
	}
	return true, nil
}

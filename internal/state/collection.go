package state

import (
	"bytes"

	"muster/internal/lib/codec"
	"muster/internal/model"
)

// A schema declares one kind of record. Its functions run in apply, so they must give the
// same result on every server. Those from name on are optional.
type schema[T any] struct {
	table   string // of the records; it also starts the names of their other tables
	command string // starts the commands' names
	level   int    // at which the commands were added
	noun    string // in errors, in lower case
	topic   Topic  // changes with any record

	id      func(*T) *string // the key, which ignores case
	indexes func(*T) *model.Indexes

	// name gives each record a name that is unique without regard to case.
	name func(*T) string
	// lookups are further indexes, by values that records may share.
	lookups []lookup[T]
	// dependents are the topics of other results that change with any record.
	dependents []Topic
	// replicated adds the command that stores records from the primary datacenter.
	replicated bool
	// ordered adds an index by ModifyIndex, so that Since need not look at every record.
	ordered bool
	// ownCommands leaves out Set and Delete, for records whose commands call put and remove.
	ownCommands bool

	// check may refuse or complete a caller's record. old is nil for a new one.
	check func(s *Snapshot, record, old *T) error
	// checkDelete may refuse a caller's deletion.
	checkDelete func(s *Snapshot, id string) error
	// normalize turns any record, a copied one too, into its stored form.
	normalize func(*T)
	// equal compares the content of two stored records. By default their encodings are compared.
	equal func(a, b *T) bool
	// show turns a stored record into the one that callers see, without changing it.
	show func(*Snapshot, *T) *T
	// changed follows every change, a copied one too. Either record may be nil.
	changed func(tx *Mutation, old, stored *T)
	// history has the records keep revisions.
	history recordHistory[T]
}

// A Collection holds the records of one kind. It keeps their indexes, tombstones and
// topics in step with every write, and has the commands that change them.
type Collection[T any] struct {
	// Set stores a valid record, and returns it as it is shown.
	Set Command[RecordWrite[T], *T]
	// Delete removes the record with an ID.
	Delete Command[string, bool]

	schema  schema[T]
	records table[*T]
	deleted tombstones
	names   lookup[T]   // set if the schema has name
	order   lookup[T]   // set if the schema is ordered
	lookups []lookup[T] // the schema's, names and order
	copy    Command[Changes[T], struct{}]
}

func newCollection[T any](s schema[T]) *Collection[T] {
	c := &Collection[T]{schema: s, records: newTable[*T](s.table), deleted: newTombstones(s.table + ".deleted")}
	c.lookups = append(c.lookups, s.lookups...)
	if s.name != nil {
		c.names = newLookup(s.table+".names", s.name)
		c.lookups = append(c.lookups, c.names)
	}
	if s.ordered {
		c.order = newLookup(s.table+".order", func(record *T) string { return sortableIndex(s.indexes(record).ModifyIndex) })
		c.lookups = append(c.lookups, c.order)
	}
	if !s.ownCommands {
		c.Set = commandAt(s.level, s.command+".set", c.applySet)
		c.Delete = commandAt(s.level, s.command+".delete", c.applyDelete)
	}
	if s.replicated {
		c.copy = commandAt(s.level, s.command+".copy", c.applyCopy)
	}
	return c
}

// Noun is what errors call a record.
func (c *Collection[T]) Noun() string { return c.schema.noun }

// Topic is the topic of every record.
func (c *Collection[T]) Topic() Topic { return c.schema.topic }

// IDField returns the field that holds a record's ID.
func (c *Collection[T]) IDField(record *T) *string { return c.schema.id(record) }

// Get returns the record with an ID as it is stored, or nil.
func (c *Collection[T]) Get(s *Snapshot, id string) *T { return c.records.get(s, fold(id)) }

// All returns every record as it is stored, by ID.
func (c *Collection[T]) All(s *Snapshot) []*T { return c.records.values(s, "") }

// ByName returns the record with a name in any case, or nil. While a copy from another
// datacenter is under way, two may have the name, and the lower ID wins.
func (c *Collection[T]) ByName(s *Snapshot, name string) *T {
	if c.schema.name == nil {
		return nil
	}
	return c.Get(s, c.names.first(s, name))
}

// Indexes returns those of the record with an ID, which are zero if it is missing.
func (c *Collection[T]) Indexes(s *Snapshot, id string) model.Indexes {
	if record := c.Get(s, id); record != nil {
		return *c.schema.indexes(record)
	}
	return model.Indexes{}
}

// Show returns a stored record as callers see it, or nil for nil.
func (c *Collection[T]) Show(s *Snapshot, record *T) *T {
	if record == nil || c.schema.show == nil {
		return record
	}
	return c.schema.show(s, record)
}

// put stores a record without checking it. Storing the same content again changes nothing.
func (c *Collection[T]) put(tx *Mutation, record T) {
	id, indexes := c.schema.id(&record), c.schema.indexes(&record)
	*id, *indexes = fold(*id), model.Indexes{}
	if c.schema.normalize != nil {
		c.schema.normalize(&record)
	}
	old := c.Get(tx.Snapshot, *id)
	if old != nil {
		if c.equal(old, &record) {
			return
		}
		*indexes = *c.schema.indexes(old)
		c.removeLookups(tx, old)
	}
	*indexes = tx.stamp(*indexes)
	c.records.put(tx, *id, &record)
	for _, l := range c.lookups {
		l.put(tx, l.key(&record, *id), *id)
	}
	c.deleted.delete(tx, *id)
	c.announce(tx, old, &record)
}

// remove deletes the record with an ID, and reports whether it was there.
func (c *Collection[T]) remove(tx *Mutation, id string) bool {
	old := c.Get(tx.Snapshot, id)
	if old == nil {
		return false
	}
	id = *c.schema.id(old)
	c.records.delete(tx, id)
	c.removeLookups(tx, old)
	c.deleted.bury(tx, id)
	c.announce(tx, old, nil)
	return true
}

func (c *Collection[T]) removeLookups(tx *Mutation, record *T) {
	for _, l := range c.lookups {
		l.delete(tx, l.key(record, *c.schema.id(record)))
	}
}

func (c *Collection[T]) announce(tx *Mutation, old, stored *T) {
	reviseRecord(tx, c, old, stored)
	if c.schema.changed != nil {
		c.schema.changed(tx, old, stored)
	}
	tx.touch(c.schema.topic)
	for _, topic := range c.schema.dependents {
		tx.touch(topic)
	}
}

// equal compares two records apart from their indexes. It goes by their encodings, since
// only those are sure to be the same on a server that loaded them from a snapshot.
func (c *Collection[T]) equal(a, b *T) bool {
	if c.schema.equal != nil {
		return c.schema.equal(a, b)
	}
	restamped := *b
	*c.schema.indexes(&restamped) = *c.schema.indexes(a)
	encodedA, errA := codec.Marshal(a)
	encodedB, errB := codec.Marshal(&restamped)
	return errA == nil && errB == nil && bytes.Equal(encodedA, encodedB)
}

package state

import (
	"context"
	"fmt"
	"slices"

	"muster/internal/lib/codec"
	"muster/internal/model"
)

// Limits on one log entry of copied records. A larger record gets an entry of its own.
const (
	copiedRecordsPerEntry = 256
	copiedBytesPerEntry   = 1 << 20
)

// Changes are the records of a collection that were stored, and the IDs of those deleted.
type Changes[T any] struct {
	Records []*T
	Deleted []string
}

// EncodedChanges are Changes with each record encoded, so that one type serves every
// collection, and the receiver knows each record's size.
type EncodedChanges struct {
	Records []codec.Raw
	Deleted []string
}

// Encode returns the changes as they are sent to another datacenter.
func (c Changes[T]) Encode() (EncodedChanges, error) {
	encoded := EncodedChanges{Deleted: c.Deleted}
	for _, record := range c.Records {
		raw, err := codec.Marshal(record)
		if err != nil {
			return EncodedChanges{}, err
		}
		encoded.Records = append(encoded.Records, raw)
	}
	return encoded, nil
}

// Replicated reports whether the collection has the command that StoreCopy needs.
func (c *Collection[T]) Replicated() bool { return c.schema.replicated }

// Since returns what changed after an index. It reports false if deletions since
// then may have been forgotten.
func (c *Collection[T]) Since(s *Snapshot, index uint64) (Changes[T], bool) {
	if index < s.Floor {
		return Changes[T]{}, false
	}
	return Changes[T]{Records: c.changedAfter(s, index), Deleted: c.deleted.after(s, index)}, true
}

func (c *Collection[T]) changedAfter(s *Snapshot, index uint64) (changed []*T) {
	if !c.schema.ordered {
		return slices.DeleteFunc(c.All(s), func(record *T) bool { return c.schema.indexes(record).ModifyIndex <= index })
	}
	for _, id := range c.order.scanFrom(s, "", sortableIndex(index+1)) {
		changed = append(changed, c.Get(s, id))
	}
	return changed
}

func sortableIndex(index uint64) string { return fmt.Sprintf("%016x", index) }

// toCopy drops from what the primary datacenter sent the records that this state has
// already. If it sent everything, the records that it lacks are to be deleted.
func (c *Collection[T]) toCopy(s *Snapshot, sent Changes[T], everything bool) Changes[T] {
	if everything {
		sent.Deleted = missing(c.All(s), sent.Records, func(record *T) string { return *c.schema.id(record) })
	}
	sent.Records = without(sent.Records, func(record *T) bool {
		old := c.Get(s, *c.schema.id(record))
		return old != nil && c.equal(old, record)
	})
	return sent
}

// StoreCopy proposes the entries that bring s into line with what the primary datacenter sent.
func (c *Collection[T]) StoreCopy(ctx context.Context, p Proposer, s *Snapshot, sent EncodedChanges, everything bool) error {
	changes, sizes := Changes[T]{Deleted: sent.Deleted}, map[*T]int{}
	for _, raw := range sent.Records {
		record := new(T)
		if err := codec.Unmarshal(raw, record); err != nil {
			return model.ErrInvalid.Errorf("the primary datacenter sent a malformed %s: %w", c.schema.noun, err)
		}
		changes.Records, sizes[record] = append(changes.Records, record), len(raw)
	}
	for _, entry := range c.toCopy(s, changes, everything).entries(sizes) {
		if _, err := c.copy.Submit(ctx, p, entry); err != nil {
			return err
		}
	}
	return nil
}

// entries splits changes into log entries. Deletions go first, since they free names.
func (c Changes[T]) entries(sizes map[*T]int) (entries []Changes[T]) {
	for ids := range slices.Chunk(c.Deleted, copiedRecordsPerEntry) {
		entries = append(entries, Changes[T]{Deleted: ids})
	}
	var batch []*T
	var batchBytes int
	for _, record := range c.Records {
		full := len(batch) == copiedRecordsPerEntry || batchBytes+sizes[record] > copiedBytesPerEntry
		if full && len(batch) > 0 {
			entries = append(entries, Changes[T]{Records: batch})
			batch, batchBytes = nil, 0
		}
		batch = append(batch, record)
		batchBytes += sizes[record]
	}
	if len(batch) > 0 {
		entries = append(entries, Changes[T]{Records: batch})
	}
	return entries
}

// applyCopy skips the checks of Set and Delete, which the primary datacenter has made.
func (c *Collection[T]) applyCopy(tx *Mutation, changes Changes[T]) (struct{}, error) {
	if slices.Contains(changes.Records, nil) {
		return struct{}{}, model.ErrInvalid.Errorf("a %s is null", c.schema.noun)
	}
	for _, id := range changes.Deleted {
		c.remove(tx, id)
	}
	for _, record := range changes.Records {
		c.put(tx, *record)
	}
	return struct{}{}, nil
}

func without[T any](items []T, drop func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), drop)
}

// missing returns the IDs of the records held that were not sent.
func missing[T any](held, sent []T, id func(T) string) (ids []string) {
	kept := make(map[string]bool, len(sent))
	for _, record := range sent {
		kept[id(record)] = true
	}
	for _, record := range held {
		if !kept[id(record)] {
			ids = append(ids, id(record))
		}
	}
	return ids
}

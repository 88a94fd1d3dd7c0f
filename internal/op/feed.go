package op

import (
	"context"
	"slices"

	"muster/internal/acl"
	"muster/internal/state"
)

// A Feed is a read of the primary datacenter that the leader of each secondary follows,
// with the way to store its replies.
type Feed[Q, R any] struct {
	What      string // for log messages, in the plural
	Read      *Read[Q, R]
	Request   Q
	NeedsACLs bool // it is followed only while ACLs are on
	// Store proposes what makes the state match a reply. If that is everything, and not a
	// delta, it also deletes the records that the reply lacks.
	Store func(ctx context.Context, p state.Proposer, s *state.Snapshot, sent R, everything bool) error
}

// A RecordFeed is the feed of one collection.
type RecordFeed = Feed[None, state.EncodedChanges]

var recordFeeds []RecordFeed

// RecordFeeds returns the feed of every Records that has one.
func RecordFeeds() []RecordFeed { return slices.Clone(recordFeeds) }

func declareFeed[T any](r *Records[T]) {
	c := r.Collection
	if !r.Global || !c.Replicated() {
		panic("op: " + r.Names.Changes + " needs Global, and a collection that is replicated")
	}
	collectionFeed(c, r.Names.Changes, r.NeedsACLs(), func(rights *acl.Rights) error { return r.require(rights, acl.Read) })
}

// collectionFeed has secondary datacenters copy a replicated collection, by a read with a name.
func collectionFeed[T any](c *state.Collection[T], name string, needsACLs bool, allow func(*acl.Rights) error) RecordFeed {
	changes := read(Read[None, state.EncodedChanges]{
		Name:  name,
		Topic: func(None) state.Topic { return c.Topic() },
		Allow: func(rights *acl.Rights, _ None) error { return allow(rights) },
		Run: func(s *state.Snapshot, _ None) (state.EncodedChanges, error) {
			return state.Changes[T]{Records: c.All(s)}.Encode()
		},
		Delta: func(s *state.Snapshot, _ None, since uint64) (state.EncodedChanges, bool) {
			changes, complete := c.Since(s, since)
			encoded, err := changes.Encode()
			return encoded, complete && err == nil // Run then reports the error
		},
	})
	feed := RecordFeed{What: c.Noun() + " records", Read: changes, NeedsACLs: needsACLs, Store: c.StoreCopy}
	recordFeeds = append(recordFeeds, feed)
	return feed
}

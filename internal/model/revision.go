package model

import "time"

// Author says who made a change. The node is the name that the writer's agent gave.
type Author struct {
	AccessorID string `cbor:",omitzero"`
	Node       string `cbor:",omitzero"`
}

// SubjectKind is a kind of thing whose changes are kept.
type SubjectKind string

// The kinds of subject that have versions. They are part of the stored format.
const (
	KeySubject    SubjectKind = "kv"
	EntrySubject  SubjectKind = "config"
	PolicySubject SubjectKind = "policy"
)

// A Subject is a key, a configuration entry as KIND/NAME, or a policy by its ID or name.
type Subject struct {
	Kind SubjectKind
	Name string
}

// Change is what a write did to its subject.
type Change string

// The kinds of change. They are part of the stored format.
const (
	Created  Change = "created"
	Changed  Change = "changed"
	Deleted  Change = "deleted"
	TimedOut Change = "expired"
)

// Removes reports whether the subject is gone after the change.
func (c Change) Removes() bool { return c == Deleted || c == TimedOut }

// A Version is what a subject was from one write until the next.
type Version struct {
	Name  string
	Index uint64 // of the write
	// Change, Time and Author are empty if the write is older than what is kept.
	Change Change    `json:",omitempty"`
	Time   time.Time `json:",omitzero"`
	Author Author    `json:",omitzero"`

	Value []byte // a record's is JSON
	Flags uint64 `json:",omitzero"`
	// Hidden says that the value is left out, since the caller may not write the subject.
	Hidden bool `json:",omitzero"`
	// Current marks the subject's present version, and Expires is when that ends, if it does.
	Current bool      `json:",omitzero"`
	Expires time.Time `json:",omitzero"`
}

// MaxHistoryLines is the most versions or periods in one answer.
const MaxHistoryLines = 50_000

// Rollback is what a rollback did, or would do.
type Rollback struct {
	From *Version // nil if the subject does not exist
	To   Version
	// ModifyIndex is the subject's before the rollback, to give as ?cas.
	ModifyIndex uint64
}

// MaxUndeleteNames is how many keys of each outcome an Undelete names.
const MaxUndeleteNames = 1000

// Undelete is what an undelete did, or would do.
type Undelete struct {
	Index  uint64 // of the delete
	Time   time.Time
	Author Author `json:",omitzero"`

	Restored, Skipped         int      // keys are skipped if they have been written since
	RestoredKeys, SkippedKeys []string // the first of them
	// Lost counts the keys that the delete took and that are not kept. If it deleted a
	// wider prefix than is asked for, they may lie outside that.
	Lost int
}

// Retention bounds what is kept of the past.
type Retention struct {
	MaxAge  time.Duration
	MaxSize int64    // bytes; 0 keeps nothing
	Skip    []string // prefixes of keys that keep no history
}

// DefaultRetention holds until an operator sets another.
var DefaultRetention = Retention{MaxAge: 7 * 24 * time.Hour, MaxSize: 32 << 20}

// Limits on a Retention. The servers pause for a moment whenever history is full, and
// for longer the more there is.
const (
	MaxRetainedSize = 256 << 20
	MaxSkipPrefixes = 64
)

// Validate refuses a Retention that is past a limit.
func (r Retention) Validate() error {
	switch {
	case r.MaxAge < time.Minute:
		return ErrInvalid.Errorf("MaxAge is %v, and must be at least a minute; to keep nothing, set MaxSize to 0", r.MaxAge)
	case r.MaxSize < 0 || r.MaxSize > MaxRetainedSize:
		return ErrInvalid.Errorf("MaxSize is %d bytes, and must be from 0 to %d", r.MaxSize, MaxRetainedSize)
	case len(r.Skip) > MaxSkipPrefixes:
		return ErrTooLarge.Errorf("Skip has %d prefixes, and the limit is %d", len(r.Skip), MaxSkipPrefixes)
	}
	for _, prefix := range r.Skip {
		if prefix == "" {
			continue // every key
		}
		if err := ValidateKey(prefix); err != nil {
			return err
		}
	}
	return nil
}

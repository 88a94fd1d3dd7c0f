// Package op declares every operation that servers offer: its name, request,
// reply and permissions. One path then routes, authorises and serves them all.
package op

import (
	"iter"
	"maps"
	"time"

	"muster/internal/acl"
	"muster/internal/lib/codec"
	"muster/internal/model"
	"muster/internal/state"
)

// Info is what routing needs to know of an operation. Read, Write and Action describe
// the fields that they set.
type Info struct {
	Name string
	// Public says why anyone may call it. It is empty for a guarded operation.
	Public     string
	ReadOnly   bool // changes nothing, so the caller's consistency mode applies
	AnyServer  bool // needs no leader
	Repeatable bool // may be sent again when its outcome is unknown
	Pace       time.Duration
	Timer      []string

	NoRateLimit         bool
	NoAudit             bool
	Diagnostic          bool
	AllowsUnverified    bool
	IgnoresCacheControl bool
}

// Operation is any declared operation. Its methods take the request that Decode returned.
type Operation interface {
	Info() Info
	Decode(body any) (request any, err error)
	Authorize(rights *acl.Rights, s *state.Snapshot, request any) error
	// ForPrimary reports whether a secondary datacenter must pass the request to the
	// primary. An error refuses the request.
	ForPrimary(dc Secondary, request any) (bool, error)
}

// Typed is the declaration of an operation with requests Q and replies R.
//
// Go compiles every method of a generic type again in each package that uses it, for each
// pair of types. Declarations therefore have only these two. The rest are those of their
// Untyped field, which are compiled once.
type Typed[Q, R any] interface {
	Info() Info
	signature(Q, R)
}

// Decode returns the T in a request or reply body, which is encoded if it came
// over the network and is the value itself if it did not. No body gives the zero value,
// and a value of another type is an error.
func Decode[T any](body any) (T, error) {
	raw, encoded := body.(codec.Raw)
	if !encoded {
		value, ok := body.(T)
		if !ok && body != nil {
			return value, model.ErrInvalid.Errorf("malformed RPC body: it is a %T, not a %T", body, value)
		}
		return value, nil
	}
	var value T
	if err := codec.Unmarshal(raw, &value); err != nil {
		return value, model.ErrInvalid.Errorf("malformed RPC body: %w", err)
	}
	return value, nil
}

var operations = map[string]Operation{}

// declare registers an operation. It panics if the operation has no permission check
// and does not say why.
func declare(operation Operation, guarded bool) {
	info := operation.Info()
	if guarded == (info.Public != "") {
		panic("op: " + info.Name + " must either be guarded or say why it is public")
	}
	if operations[info.Name] != nil {
		panic("op: declared twice: " + info.Name)
	}
	operations[info.Name] = operation
}

// Lookup returns the operation with that name, or nil.
func Lookup(name string) Operation { return operations[name] }

// All yields every operation.
func All() iter.Seq[Operation] { return maps.Values(operations) }

// None is the request or reply of an operation that has none.
type None = struct{}

// needs returns a read's check that the caller has a permission that takes no name, such as operator:read.
func needs[Q any](resource acl.Resource, access acl.Access) func(*acl.Rights, Q) error {
	return func(rights *acl.Rights, _ Q) error { return rights.Require(resource, "", access) }
}

// requires returns a write's or an action's check that the caller has a permission that takes no name.
func requires[Q any](resource acl.Resource, access acl.Access) func(*acl.Rights, *state.Snapshot, Q) error {
	return func(rights *acl.Rights, _ *state.Snapshot, _ Q) error { return rights.Require(resource, "", access) }
}

// visible returns the items that pass keep, and whether any did not. It leaves
// items alone, since results are shared.
func visible[T any](items []T, keep func(T) bool) ([]T, bool) {
	kept := make([]T, 0, len(items))
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept, len(kept) < len(items)
}

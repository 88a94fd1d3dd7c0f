// Package model holds the plain records that every layer shares, and their
// validation.
//
// Records that come out of the state or a view are shared between goroutines:
// copy one before changing it. Field names are part of the stored format.
package model

import (
	"errors"
	"fmt"
)

// Kind is a class of failure that callers branch on. It survives an RPC, and
// each surface maps it to its own status codes in one place.
type Kind string

// The kinds of failure. Test for one with errors.Is.
const (
	ErrInvalid     Kind = "invalid request"
	ErrDenied      Kind = "Permission denied" // Consul's clients match this text.
	ErrNotFound    Kind = "not found"
	ErrConflict    Kind = "conflict"
	ErrTooLarge    Kind = "too large"
	ErrRateLimited Kind = "rate limit exceeded"
	ErrUnsupported Kind = "not supported"

	// ErrNoLeader and ErrUnreachable promise that the request was not applied.
	ErrNoLeader    Kind = "No cluster leader" // Consul's clients match this text.
	ErrUnreachable Kind = "unreachable"

	// ErrNoDatacenter means that no server of the named datacenter is known.
	ErrNoDatacenter Kind = "No path to datacenter" // Consul's clients match this text.

	// ErrUncertain means that a write may or may not have been applied.
	ErrUncertain Kind = "outcome unknown"

	// ErrFailed is every other failure. Over HTTP it is a 500, which is also what
	// clients expect for some refusals, such as an invalid session.
	ErrFailed Kind = "failed"
)

func (k Kind) Error() string { return string(k) }

// Errorf returns an error of this kind whose text is the formatted message alone.
// errors.Is and errors.As find what %w wraps, but never its kind: an error has exactly
// one kind, the outermost. Only the kind and the text survive an RPC.
func (k Kind) Errorf(format string, args ...any) error {
	formatted := fmt.Errorf(format, args...)
	return &Error{Kind: k, Text: formatted.Error(), cause: formatted}
}

// Error is a failure in a form that can be stored or sent.
type Error struct {
	Kind Kind
	Text string

	cause error // nil once the error has been stored or sent
}

func (e *Error) Error() string { return e.Text }
func (e *Error) Unwrap() error { return e.Kind }

// Is looks for any target but a Kind among the wrapped errors.
func (e *Error) Is(target error) bool {
	_, isKind := target.(Kind) //nolint:errorlint // the target itself, not what it wraps
	return !isKind && errors.Is(e.cause, target)
}

// As looks for any type but Kind among the wrapped errors.
func (e *Error) As(target any) bool {
	_, isKind := target.(*Kind)
	return !isKind && errors.As(e.cause, target)
}

// KindOf returns the kind of a non-nil error, ErrFailed if it has none.
func KindOf(err error) Kind {
	if kind, ok := errors.AsType[Kind](err); ok {
		return kind
	}
	return ErrFailed
}

// Flatten reduces err to its kind and text. It returns nil for nil.
func Flatten(err error) *Error {
	if err == nil {
		return nil
	}
	return &Error{Kind: KindOf(err), Text: err.Error()}
}

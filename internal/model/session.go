package model

import (
	"slices"
	"time"
)

// Limits on sessions.
const (
	MaxSessionTTL    = 24 * time.Hour
	DefaultLockDelay = 15 * time.Second
	MaxLockDelay     = time.Minute
	MaxSessionName   = 4 << 10 // bytes
	MaxSessionChecks = 1024
	maxTTLText       = 64 // bytes; a duration may have any number of zeros
)

// Behavior is what becomes of a session's locked keys when it ends.
type Behavior string

// The behaviors of a session.
const (
	ReleaseKeys Behavior = "release"
	DeleteKeys  Behavior = "delete"
)

// Session holds locks for as long as its node, its checks and its TTL last.
type Session struct {
	ID            string
	Name          string
	Node          string // the node's current name
	LockDelay     time.Duration
	Behavior      Behavior
	TTL           string // as the client wrote it, since clients compare it
	NodeChecks    []string
	ServiceChecks []string
	Indexes
}

// CheckIDs returns all the checks that the session depends on.
func (s *Session) CheckIDs() []string { return slices.Concat(s.NodeChecks, s.ServiceChecks) }

// Lifetime returns how long a valid session lasts without renewal, or 0 if for
// ever. It is twice the TTL, as in Consul: Patroni asks for half of what it wants.
func (s *Session) Lifetime() time.Duration {
	ttl, _ := time.ParseDuration(s.TTL)
	return 2 * ttl
}

// Validate returns an error unless such a session may be created.
func (s *Session) Validate(minTTL time.Duration) error {
	if err := ValidateNodeName(s.Node); err != nil {
		return err
	}
	if err := s.validateSize(); err != nil {
		return err
	}
	if s.Behavior != ReleaseKeys && s.Behavior != DeleteKeys {
		return ErrInvalid.Errorf("Invalid Behavior setting '%s': must be release or delete", s.Behavior)
	}
	if s.LockDelay < 0 {
		return ErrInvalid.Errorf("Invalid LockDelay %v: it cannot be negative", s.LockDelay)
	}
	if s.TTL == "" {
		return nil
	}
	ttl, err := time.ParseDuration(s.TTL)
	if err != nil {
		return ErrInvalid.Errorf("Session TTL '%s' invalid: %w", s.TTL, err)
	}
	if ttl != 0 && (ttl < minTTL || ttl > MaxSessionTTL) {
		// Patroni matches the first three words, with status 500.
		return ErrFailed.Errorf("Invalid Session TTL '%d', must be between [%v=%v]", ttl, minTTL, MaxSessionTTL)
	}
	return nil
}

func (s *Session) validateSize() error {
	switch checks := len(s.NodeChecks) + len(s.ServiceChecks); {
	case len(s.Name) > MaxSessionName:
		return ErrInvalid.Errorf("Invalid Name: it has %d bytes, and the limit is %d", len(s.Name), MaxSessionName)
	case checks > MaxSessionChecks:
		return ErrInvalid.Errorf("Invalid session: it has %d checks, and the limit is %d", checks, MaxSessionChecks)
	case len(s.TTL) > maxTTLText:
		return ErrInvalid.Errorf("Session TTL '%.64s' invalid: it is longer than %d bytes", s.TTL, maxTTLText)
	}
	return nil
}

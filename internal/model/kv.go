package model

import (
	"time"
	"unicode/utf8"
)

// MaxValueSize is the default limit on a value, in bytes. Terraform splits large
// state into pieces of exactly this size.
const MaxValueSize = 512 << 10

// KVEntry is a key and its value.
type KVEntry struct {
	LockIndex uint64 // how many times a session has acquired it
	Key       string
	Flags     uint64
	Value     []byte
	Session   string `json:",omitempty"` // the holder of its lock
	Indexes
}

// MaxKeySize is the limit on a key, in bytes.
const MaxKeySize = 16 << 10

// ValidateKey checks a key that is about to be written.
func ValidateKey(key string) error {
	switch {
	case key == "":
		return ErrInvalid.Errorf("Missing key name")
	case len(key) > MaxKeySize:
		return ErrTooLarge.Errorf("key is too large: %d bytes, and the limit is %d", len(key), MaxKeySize)
	case !utf8.ValidString(key):
		// JSON could not show it, so nobody could list and delete it.
		return ErrInvalid.Errorf("key %q is not valid UTF-8", key)
	}
	return nil
}

// ValidateTTL checks the time after which a key or a drain ends.
func ValidateTTL(ttl time.Duration) error {
	if ttl < time.Second || ttl > 10*365*24*time.Hour {
		return ErrInvalid.Errorf("Invalid duration: %v is not between a second and ten years", ttl)
	}
	return nil
}

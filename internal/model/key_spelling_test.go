package model

import (
	"errors"
	"testing"
)

func TestKeySpelling(t *testing.T) {
	for given, want := range map[string]struct{ key, prefix, folder string }{
		"a/b":       {"a/b", "a/b", "a/b"},
		"a/.env":    {"a/.env", "a/.env", "a/.env"},
		"/lead":     {"lead", "lead", "/lead"},
		"//svc/a/b": {"svc/a/b", "svc/a/b", "//svc/"},
		"a//b/":     {"a/b/", "a/b/", "a//b/"},
		"./a/./b":   {"a/b", "a/b", "./a/"},
		"a/.":       {"a/", "a/.", "a/."},
		"a//":       {"a/", "a/", "a//"},
		"/":         {"", "", "/"},
	} {
		key, keyErr := TidyKey(given)
		prefix, prefixErr := TidyKeyPrefix(given)
		if err := errors.Join(keyErr, prefixErr); err != nil || key != want.key || prefix != want.prefix || UntidyFolder(given) != want.folder {
			t.Errorf("%q gave %q, %q, %q, %v", given, key, prefix, UntidyFolder(given), err)
		}
	}
	for _, given := range []string{"..", "../a", "a/../b", "a/.."} {
		if _, err := TidyKey(given); !errors.Is(err, ErrInvalid) {
			t.Errorf("%q gave %v", given, err)
		}
	}
}

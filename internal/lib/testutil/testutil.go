// Package testutil holds what tests in many packages need.
package testutil

import (
	"log/slog"
	"testing"
	"time"

	"muster/internal/lib/pace"
)

// Patience is how long Eventually waits. It is long so that a loaded machine
// fails no test; a passing test never spends it.
const Patience = 30 * time.Second

// Eventually polls check until it returns nil, and fails the test with its last
// error if it never does.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	backoff := pace.Backoff{First: time.Millisecond, Max: 100 * time.Millisecond}
	for {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still after %v: %v", Patience, err)
		}
		time.Sleep(backoff.Next())
	}
}

// Logger returns a logger whose output shows if the test fails. Stop whatever
// uses it before the test ends.
func Logger(t testing.TB) *slog.Logger {
	return slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelDebug}))
}

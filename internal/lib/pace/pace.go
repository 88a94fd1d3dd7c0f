// Package pace has the waits of background loops: sleeps, wake-ups and back-off.
package pace

import (
	"context"
	"time"
)

// Sleep waits for d, and reports false if ctx has ended.
func Sleep(ctx context.Context, d time.Duration) bool { return Doze(ctx, d, nil) }

// Doze is like Sleep, but also returns as soon as it receives from wake.
func Doze(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Nudge sends on wake without blocking. With a buffer of one, a signal sent while
// nobody waits ends the next Doze.
func Nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

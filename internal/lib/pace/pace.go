// Package pace is how a goroutine that works in rounds rests, and is woken.
package pace

import (
	"context"
	"time"
)

// Sleep waits for d, and reports false if ctx has ended.
func Sleep(ctx context.Context, d time.Duration) bool { return Doze(ctx, d, nil) }

// Doze is a Sleep that a Nudge of wake ends early.
func Doze(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Nudge never waits. If wake has room for one, a nudge is kept until the next Doze.
func Nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

package pace

import (
	"context"
	"runtime"
	"time"
)

// timeoutSteps is more than the round trips of any handshake.
const timeoutSteps = 8

// WithPeerTimeout is context.WithTimeout for a wait on another process. The context's cause,
// not its error, is context.DeadlineExceeded.
//
// A process that was paused or is short of CPU finds its timers due before it has read the
// answers that came meanwhile. If it gave up and asked again, it would only fall further
// behind. So the time is counted in steps, and each waits for its turn on a processor.
func WithPeerTimeout(parent context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	first := time.AfterFunc(timeout/timeoutSteps, func() {
		for range timeoutSteps - 1 {
			runtime.Gosched()
			if !Sleep(ctx, timeout/timeoutSteps) {
				return
			}
		}
		runtime.Gosched()
		cancel(context.DeadlineExceeded)
	})
	return ctx, func() {
		first.Stop()
		cancel(nil)
	}
}

package limit

import (
	"context"
	"runtime"
)

// scans is a semaphore with a slot for each processor. Scans never wait for I/O, so more at once would
// finish no sooner, and Raft's heartbeats would queue for a processor behind them all.
var scans = make(chan struct{}, runtime.GOMAXPROCS(0))

// BeginScan waits until a read may walk a large tree of keys. Unless it fails, call
// EndScan afterwards.
func BeginScan(ctx context.Context) error {
	select {
	case scans <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// EndScan lets the next read begin.
func EndScan() { <-scans }

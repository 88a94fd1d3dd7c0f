// Package heap fits the garbage collector to an agent, whose work comes in bursts
// on a small heap. Left alone, Go collects many times a second during a burst, and
// keeps room for twice the live data however long the quiet lasts.
package heap

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	interval = 2 * time.Second
	// quietBytes is the most that an interval may allocate and still count as quiet.
	quietBytes = 2 << 20
	// burstBytes is the least garbage that is worth a collection.
	burstBytes = 32 << 20
)

// ballast spaces out the collections of a small heap. It is made before any memory
// has been used and freed, so its pages need no clearing and are never resident.
var ballast = make([]byte, 8<<20)

// DropBallast trades some speed for memory, in a process that a machine runs many of. Call it
// before Tend.
func DropBallast() {
	ballast = nil
	debug.FreeOSMemory()
}

// Tend sets the garbage collector's memory limit to Limit. Until ctx ends, it then lets the heap
// grow during bursts of work, and returns memory to the system after them.
func Tend(ctx context.Context) {
	debug.SetMemoryLimit(Limit())
	defer runtime.KeepAlive(ballast)
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for watch := (burst{}); ; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		metrics.Read(samples)
		if watch.over(samples[0].Value.Uint64(), samples[1].Value.Uint64()) {
			debug.FreeOSMemory()
		}
	}
}

// A burst remembers the bytes ever allocated as of two moments.
type burst struct{ atTrim, atLastLook uint64 }

// over reports whether it is time to trim. Waiting for as much garbage as there is
// live data means no more collections than the runtime would have made.
func (b *burst) over(allocated, live uint64) bool {
	quiet := allocated-b.atLastLook <= quietBytes
	b.atLastLook = allocated
	if !quiet || allocated-b.atTrim < max(live, burstBytes) {
		return false
	}
	b.atTrim = allocated
	return true
}

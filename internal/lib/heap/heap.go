// Package heap fits the garbage collector to an agent, whose work comes in bursts
// on a small heap. Left alone, Go collects many times a second during a burst, and
// keeps room for twice the live data however long the quiet lasts.
package heap

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"muster/internal/lib/pace"
)

const (
	interval = 2 * time.Second
	// quietBytes is the most that an interval may allocate and still count as quiet.
	quietBytes = 2 << 20
	// burstBytes is the least garbage that is worth a collection.
	burstBytes = 32 << 20
)

// Tend sets the garbage collector's memory limit to Limit, and gives a small heap room to grow
// during bursts of work. Until ctx ends, it returns memory to the system after them.
func Tend(ctx context.Context) {
	keepHeadroom()
	TendSparingly(ctx)
}

// TendSparingly is Tend without the extra room. It trades some speed for memory, in a process
// that a machine runs many of.
func TendSparingly(ctx context.Context) {
	debug.SetMemoryLimit(Limit())
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	for watch := (burst{}); pace.Tick(ctx, interval); {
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

package heap

import (
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// Limit returns the bytes that the process should stay within: GOMEMLIMIT, or else
// four fifths of what its cgroup or its machine has. The rest is for the program's
// code, the kernel's buffers, and what is allocated during a collection.
var Limit = sync.OnceValue(func() int64 {
	if chosen := debug.SetMemoryLimit(-1); chosen != math.MaxInt64 {
		return chosen
	}
	available := uint64(math.MaxInt64)
	for _, source := range []memlimit.Provider{memlimit.FromCgroup, memlimit.FromSystem} {
		if size, err := source(); err == nil { // an error means that it sets no limit
			available = min(available, size)
		}
	}
	return int64(available / 5 * 4)
})

// Exceeds reports whether more than size bytes of the heap are in use. It collects
// garbage before it says so, and is cheap otherwise.
func Exceeds(size int64) bool {
	if live() <= size {
		return false
	}
	runtime.GC()
	return live() > size
}

// live returns the bytes that were in use at the last collection.
func live() int64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

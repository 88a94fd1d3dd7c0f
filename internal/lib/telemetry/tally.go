package telemetry

import (
	"sync/atomic"

	metrics "github.com/hashicorp/go-metrics/compat"
)

// A Tally is a counter for the hottest paths, where the library's would cost a
// twentieth of a request. It reaches the sinks in sums, with each sample of the gauges.
type Tally struct {
	name  []string
	count atomic.Int64
}

var tallies []*Tally

// NewTally declares a counter. Call it while the package is initialised.
func NewTally(name ...string) *Tally {
	t := &Tally{name: name}
	tallies = append(tallies, t)
	return t
}

// Inc counts one.
func (t *Tally) Inc() { t.count.Add(1) }

func flushTallies() {
	for _, t := range tallies {
		if n := t.count.Swap(0); n > 0 {
			metrics.IncrCounter(t.name, float32(n))
		}
	}
}

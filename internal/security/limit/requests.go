package limit

import (
	"log/slog"
	"sync/atomic"

	metrics "github.com/hashicorp/go-metrics/compat"

	"muster/internal/op"
)

// Requests bounds the reads and the writes that a server takes, from all callers together.
type Requests struct {
	reads, writes *Rate
	enforcing     atomic.Bool
	logger        *slog.Logger
}

// NewRequests returns a Requests that admits everything until Set.
func NewRequests(logger *slog.Logger) *Requests {
	return &Requests{
		reads:  NewRate("limits.request_limits.read_rate"),
		writes: NewRate("limits.request_limits.write_rate"),
		logger: logger,
	}
}

// Set takes the mode "disabled", "permissive" or "enforcing", and rates per second.
func (r *Requests) Set(mode string, reads, writes float64) {
	if mode == "disabled" {
		reads, writes = 0, 0
	}
	r.enforcing.Store(mode == "enforcing")
	r.reads.Set(reads, 0)
	r.writes.Set(writes, 0)
}

// Admit counts one operation, and may fail with model.ErrRateLimited.
func (r *Requests) Admit(info op.Info) error {
	// An overloaded cluster must still be open to inspection and repair.
	if info.NoRateLimit {
		return nil
	}
	bucket := r.writes
	if info.ReadOnly {
		bucket = r.reads
	}
	err := bucket.Take()
	if err == nil {
		return nil
	}
	metrics.IncrCounter([]string{"rpc", "rate_limit", "exceeded"}, 1)
	if r.enforcing.Load() {
		return err
	}
	r.logger.Warn("serving a request that enforcing mode would refuse", "error", err)
	return nil
}

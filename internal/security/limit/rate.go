package limit

import (
	"math"
	"sync/atomic"

	"golang.org/x/time/rate"

	"muster/internal/model"
)

// Rate is a token bucket.
type Rate struct {
	setting string
	bucket  atomic.Pointer[rate.Limiter] // nil without a limit, which then costs no lock
}

// NewRate returns a limit whose refusals name a setting.
func NewRate(setting string) *Rate { return &Rate{setting: setting} }

// Set allows perSecond requests on average and burst at once, or a second's worth
// if burst is zero.
func (r *Rate) Set(perSecond float64, burst int) {
	if burst == 0 {
		burst = int(min(math.Ceil(perSecond), math.MaxInt32))
	}
	switch old := r.bucket.Load(); {
	case perSecond == 0:
		r.bucket.Store(nil)
	case old == nil || old.Limit() != rate.Limit(perSecond) || old.Burst() != burst:
		r.bucket.Store(rate.NewLimiter(rate.Limit(perSecond), burst))
	}
}

// Take counts one request, or fails at once with model.ErrRateLimited.
func (r *Rate) Take() error {
	if bucket := r.bucket.Load(); bucket != nil && !bucket.Allow() {
		return model.ErrRateLimited.Errorf("rate limit exceeded, try again later: %s is %v a second", r.setting, bucket.Limit())
	}
	return nil
}

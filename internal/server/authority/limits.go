package authority

import (
	"context"
	"math"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"muster/internal/model"
	"muster/internal/security/ca"
)

// limitWait is how long a request waits for its turn. After that its agent backs off.
const limitWait = 500 * time.Millisecond

// limits bound the signing of leaves.
type limits struct {
	rate  *rate.Limiter
	slots *semaphore.Weighted
}

func newLimits(settings *ca.Settings) *limits {
	l := &limits{rate: rate.NewLimiter(rate.Inf, 0), slots: semaphore.NewWeighted(math.MaxInt64)}
	if perSecond := settings.Rate(); perSecond > 0 {
		l.rate = rate.NewLimiter(rate.Limit(perSecond), int(math.Ceil(perSecond)))
	}
	if most := settings.CSRMaxConcurrent; most > 0 {
		l.slots = semaphore.NewWeighted(int64(most))
	}
	return l
}

// enter fails with model.ErrRateLimited. Otherwise call leave after signing.
func (l *limits) enter(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, limitWait)
	defer cancel()
	if l.rate.Wait(ctx) != nil {
		return model.ErrRateLimited.Errorf("Rate limit reached, try again later: the authority's CSRMaxPerSecond is %v", float64(l.rate.Limit()))
	}
	if l.slots.Acquire(ctx, 1) != nil {
		return model.ErrRateLimited.Errorf("Rate limit reached, try again later: the authority is at its CSRMaxConcurrent")
	}
	return nil
}

func (l *limits) leave() { l.slots.Release(1) }

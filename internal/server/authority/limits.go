package authority

import (
	"context"
	"math"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"muster/internal/model"
	"muster/internal/security/ca"
)

// limitWait is how long a request waits for its turn. After that its agent backs off.
const limitWait = 500 * time.Millisecond

// limits bound the signing of leaves. Each token has at most one request in line for them,
// so tokens take turns, and one that asks without pause cannot keep the others out.
type limits struct {
	rate  *rate.Limiter
	slots *semaphore.Weighted

	mu     sync.Mutex
	queues map[string]*tokenQueue // by accessor ID
}

// A tokenQueue holds the requests of one token.
type tokenQueue struct {
	first    *semaphore.Weighted // held by the one that is in line for the limits
	requests int
}

func newLimits(settings *ca.Settings) *limits {
	l := &limits{rate: rate.NewLimiter(rate.Inf, 0), slots: semaphore.NewWeighted(math.MaxInt64), queues: map[string]*tokenQueue{}}
	if perSecond := settings.Rate(); perSecond > 0 {
		l.rate = rate.NewLimiter(rate.Limit(perSecond), int(math.Ceil(perSecond)))
	}
	if most := settings.CSRMaxConcurrent; most > 0 {
		l.slots = semaphore.NewWeighted(int64(most))
	}
	return l
}

// enter fails with model.ErrRateLimited. Otherwise call leave after signing.
func (l *limits) enter(ctx context.Context, accessor string) error {
	ctx, cancel := context.WithTimeout(ctx, limitWait)
	defer cancel()
	queue := l.joinQueue(accessor)
	defer l.leaveQueue(accessor, queue)
	if queue.first.Acquire(ctx, 1) != nil {
		return model.ErrRateLimited.Errorf("Rate limit reached, try again later: this token has its share of CSRMaxPerSecond and CSRMaxConcurrent")
	}
	defer queue.first.Release(1)
	if l.rate.Wait(ctx) != nil {
		return model.ErrRateLimited.Errorf("Rate limit reached, try again later: the authority's CSRMaxPerSecond is %v", float64(l.rate.Limit()))
	}
	if l.slots.Acquire(ctx, 1) != nil {
		return model.ErrRateLimited.Errorf("Rate limit reached, try again later: the authority is at its CSRMaxConcurrent")
	}
	return nil
}

func (l *limits) leave() { l.slots.Release(1) }

func (l *limits) joinQueue(accessor string) *tokenQueue {
	l.mu.Lock()
	defer l.mu.Unlock()
	queue := l.queues[accessor]
	if queue == nil {
		queue = &tokenQueue{first: semaphore.NewWeighted(1)}
		l.queues[accessor] = queue
	}
	queue.requests++
	return queue
}

func (l *limits) leaveQueue(accessor string, queue *tokenQueue) {
	l.mu.Lock()
	defer l.mu.Unlock()
	queue.requests--
	if queue.requests == 0 {
		delete(l.queues, accessor)
	}
}

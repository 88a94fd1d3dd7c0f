package limit

import (
	"context"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"muster/internal/lib/pace"
	"muster/internal/model"
)

// Limits on one caller's refused logins, each a second and at once.
const (
	promptRefusals = 10
	maxRefusals    = 500
	// refusalDelay holds each refusal past promptRefusals.
	refusalDelay = time.Second

	maxRefusedCallers = 4096
	maxDelayed        = 1024
)

// Refusals slows down callers whose logins keep failing. The workloads of a machine share
// an address, so at first only the refusals are delayed, and good logins pass. That holds
// a caller who waits for answers to one try a second on each connection. One who gets
// past maxRefusals all the same is shut out until it slows down.
type Refusals struct {
	callers *lru.Cache[string, *refusedCaller]
	delayed atomic.Int64
}

type refusedCaller struct{ prompt, allowed *rate.Limiter }

// NewRefusals returns a Refusals that knows no caller.
func NewRefusals() *Refusals {
	callers, _ := lru.New[string, *refusedCaller](maxRefusedCallers) // fails only for a size below 1
	return &Refusals{callers: callers}
}

// Admit returns model.ErrRateLimited if a caller's login is not to be checked.
func (r *Refusals) Admit(caller string) error {
	if c, known := r.callers.Get(caller); known && c.allowed.Tokens() < 1 {
		return model.ErrRateLimited.Errorf("rate limit exceeded, try again later: too many logins from this address were refused")
	}
	return nil
}

// Count records a refusal, and returns when it may be sent.
func (r *Refusals) Count(ctx context.Context, caller string) {
	c := &refusedCaller{rate.NewLimiter(promptRefusals, promptRefusals), rate.NewLimiter(maxRefusals, maxRefusals)}
	if earlier, known, _ := r.callers.PeekOrAdd(caller, c); known {
		c = earlier
	}
	c.allowed.Allow()
	if c.prompt.Allow() {
		return
	}
	delayed := r.delayed.Add(1)
	defer r.delayed.Add(-1)
	if delayed <= maxDelayed {
		pace.Sleep(ctx, refusalDelay)
	}
}

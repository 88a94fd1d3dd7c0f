package authmethod

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"muster/internal/model"
)

// Limits on the logins of one method. Each has its own, so a provider that hangs holds up no other.
const (
	maxChecking = 32
	maxWaiting  = 1024
	// These are checks a second, and at once. A remote one is a request to the provider.
	localRate  = 5000
	remoteRate = 500
	// checkTimeout covers the wait for a turn and every request to the provider.
	checkTimeout = 15 * time.Second
)

var errBusy = model.ErrRateLimited.Errorf("rate limit exceeded, try again later: too many logins are waiting for this auth method")

// A gate bounds the credentials that are being checked at once, and each second.
type gate struct {
	checking chan struct{}
	entered  atomic.Int64
	rate     *rate.Limiter
}

func newGate(methodType string) *gate {
	perSecond := remoteRate
	if methodType == model.AuthJWT {
		perSecond = localRate
	}
	return &gate{checking: make(chan struct{}, maxChecking), rate: rate.NewLimiter(rate.Limit(perSecond), perSecond)}
}

// pass runs check in its turn, or fails with model.ErrRateLimited.
func (g *gate) pass(ctx context.Context, check func(context.Context) error) error {
	entered := g.entered.Add(1)
	defer g.entered.Add(-1)
	if entered > maxChecking+maxWaiting {
		return errBusy
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	if g.rate.Wait(ctx) != nil {
		return errBusy
	}
	select {
	case g.checking <- struct{}{}:
		defer func() { <-g.checking }()
		return check(ctx)
	case <-ctx.Done():
		return errBusy
	}
}

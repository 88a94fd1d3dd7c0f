package budget

import (
	"context"
	"sync"
)

// A Turn holds one HTTP request's share of Answers, and travels in its context. The
// request "has its turn" while it holds a share large enough for its answer.
type Turn struct {
	Answers Answers
	Peer    Transfer
	// HeapRoom is the heap size, in bytes, above which AdmitWatch refuses a large result.
	// It is zero for a request that does not block.
	HeapRoom int64

	mu    sync.Mutex
	share *Share
	ended bool
}

type turnKey struct{}

// WithTurn returns the context of a request that has t.
func WithTurn(ctx context.Context, t *Turn) context.Context {
	return context.WithValue(ctx, turnKey{}, t)
}

// TakesTurns reports whether ctx has a Turn.
func TakesTurns(ctx context.Context) bool { return ctx.Value(turnKey{}) != nil }

// AwaitTurn returns once the HTTP request of ctx may build an answer that encodes to
// size bytes, or fails with model.ErrRateLimited. The turn lasts until the answer is
// sent. Under any other context it returns at once.
func AwaitTurn(ctx context.Context, size int64) error {
	if size <= Small {
		return nil
	}
	t, ok := ctx.Value(turnKey{}).(*Turn)
	size *= answerCopies
	if !ok || t.covers(size) {
		return nil
	}
	// Release the smaller share first. Two requests that each kept one while waiting
	// for a larger could deadlock.
	t.Release()
	share, err := t.Answers.For(size).Take(ctx, size, &t.Peer)
	t.setShare(share)
	return err
}

// TryTurn takes the turn if that needs no wait, and reports whether the request has it.
func TryTurn(ctx context.Context, size int64) bool {
	ctx, cancel := context.WithCancel(ctx)
	cancel()
	return AwaitTurn(ctx, size) == nil
}

// EndTurn gives up the turn, if any, of a request that is about to block.
func EndTurn(ctx context.Context) {
	if t, ok := ctx.Value(turnKey{}).(*Turn); ok {
		t.Release()
	}
}

// covers reports whether the share is large enough already. It allows a factor of two,
// since two estimates of one answer can differ.
func (t *Turn) covers(size int64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.share != nil && size <= 2*t.share.size
}

// setShare replaces the request's share.
func (t *Turn) setShare(share *Share) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.share.Release()
	t.share = share
	if t.ended { // work that outlives its request must not leak a share
		t.share.Release()
		t.share = nil
	}
}

// Pin replaces the request's share, which was an estimate, with one for the answer that was built.
func (t *Turn) Pin(answer []byte) {
	size := answerCopies * int64(len(answer))
	t.setShare(t.Answers.For(size).Pin(answer, &t.Peer))
}

// Release gives back the request's share, if it has one.
func (t *Turn) Release() { t.setShare(nil) }

// End releases the share of a request that is over, and any that is granted later.
func (t *Turn) End() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.share.Release()
	t.share, t.ended = nil, true
}

package budget

import (
	"context"
	"sync"
	"time"
)

const (
	// largeAnswer is the memory, in bytes, past which an answer counts as large.
	largeAnswer   = 4 << 20
	answerTimeout = time.Minute
	// answerCopies is how often an HTTP answer is in memory while it is built: as
	// records, in the encoder's buffer, and as its result.
	answerCopies = 3
)

// Answers bounds the memory of answers that are being built or sent. It has two
// budgets, so that a value or a service's list does not wait for a whole tree.
type Answers struct{ Medium, Large *Budget }

// NewAnswers returns budgets that are unused.
func NewAnswers() Answers {
	return Answers{
		Medium: New("answers", 64<<20, answerTimeout),
		Large:  New("large answers", 128<<20, answerTimeout),
	}
}

// NewPeerAnswers returns the part of such budgets that one connection may hold, so
// that a peer on a slow link cannot fill them with answers that wait for each other.
func NewPeerAnswers() Answers {
	return Answers{
		Medium: New("answers to one agent", 4<<20, answerTimeout),
		Large:  New("large answers to one agent", 8<<20, answerTimeout),
	}
}

// For returns the budget of an answer that takes size bytes of memory.
func (a Answers) For(size int64) *Budget {
	if size > largeAnswer {
		return a.Large
	}
	return a.Medium
}

// A Turn is one HTTP request's share of Answers. It is in the request's context.
type Turn struct {
	Answers Answers
	Peer    Transfer
	// HeapRoom, unless it is zero, is how large the heap may be to watch a large result.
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

// TakesTurns reports whether AwaitTurn has any effect under ctx.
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
	t.hold(nil) // two callers that each waited with a share could wait for each other
	share, err := t.Answers.For(size).Take(ctx, size, &t.Peer)
	t.hold(share)
	return err
}

// TryTurn is AwaitTurn without the wait, and reports whether the request has its turn.
func TryTurn(ctx context.Context, size int64) bool {
	ctx, cancel := context.WithCancel(ctx)
	cancel()
	return AwaitTurn(ctx, size) == nil
}

// EndTurn gives up the turn, if any, of a request that is about to block.
func EndTurn(ctx context.Context) {
	if t, ok := ctx.Value(turnKey{}).(*Turn); ok {
		t.hold(nil)
	}
}

// covers allows for two estimates of one answer to differ.
func (t *Turn) covers(size int64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.share != nil && size <= 2*t.share.size
}

// hold replaces the request's share.
func (t *Turn) hold(share *Share) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.share.Release()
	t.share = share
	if t.ended { // work that the request began can outlive it
		t.share.Release()
		t.share = nil
	}
}

// Pin replaces the request's share, which was an estimate, with one for the answer that was built.
func (t *Turn) Pin(answer []byte) {
	size := answerCopies * int64(len(answer))
	t.hold(t.Answers.For(size).Pin(answer, &t.Peer))
}

// Release gives back the request's share, if it has one.
func (t *Turn) Release() { t.hold(nil) }

// End is Release for a request that is over.
func (t *Turn) End() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.share.Release()
	t.share, t.ended = nil, true
}

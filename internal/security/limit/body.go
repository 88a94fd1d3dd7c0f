package limit

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	"muster/internal/rpc/budget"
)

const (
	// bodyPiece is how many bytes must arrive within the read timeout. It is the size
	// of the largest ordinary body.
	bodyPiece = 1 << 20
	// maxHeldBody is the most of a body that any route holds in memory.
	maxHeldBody = 16 << 20
)

// A body is a request's body, with a deadline and a share of a memory budget.
type body struct {
	io.Closer
	in      io.Reader
	control *http.ResponseController
	timeout time.Duration
	peer    budget.Transfer

	share *budget.Share
	read  int64
	due   int64 // the deadline is renewed once read passes this
	ended bool
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func newBody(w http.ResponseWriter, r *http.Request, timeout time.Duration) *body {
	source := r.Body
	b := &body{Closer: source, control: http.NewResponseController(w), timeout: timeout}
	b.in = readerFunc(func(p []byte) (int, error) {
		n, err := source.Read(p)
		b.ended = b.ended || err != nil
		return n, err
	})
	b.peer.Drop = func() { _ = b.control.SetReadDeadline(time.Unix(1, 0)) } // a past deadline fails the read
	b.renewDeadline()                                                       // now, since net/http drains the body even if no handler reads it
	return b
}

// renewDeadline gives the caller one timeout to send the next bodyPiece.
//
// Do not call it once the body has ended. By then net/http reads in the background to
// notice a disconnect, and it would cancel the request when a new deadline passed.
func (b *body) renewDeadline() {
	b.due = b.read + bodyPiece
	if b.timeout > 0 {
		_ = b.control.SetReadDeadline(time.Now().Add(b.timeout)) // the read reports a closed connection
	}
}

// awaitShare waits until a large body may be read. Its length is -1 if unknown.
func (b *body) awaitShare(ctx context.Context, bodies *budget.Budget, length int64) (err error) {
	if length < 0 {
		length = b.guessLength()
	}
	if length <= budget.Small {
		return nil
	}
	b.share, err = bodies.Take(ctx, min(length, maxHeldBody), &b.peer)
	b.in = b.peer.Reader(b.in)
	b.due = -1 // the wait was not the caller's doing, so the next read renews the deadline
	return err
}

// guessLength reads ahead to see whether a body of unknown length is small. It ignores
// a read error, which the handler gets on its next read.
func (b *body) guessLength() int64 {
	start, err := io.ReadAll(io.LimitReader(b.in, budget.Small+1))
	b.in = io.MultiReader(bytes.NewReader(start), b.in)
	if err != nil || len(start) <= budget.Small {
		return int64(len(start))
	}
	return bodyPiece
}

func (b *body) Read(p []byte) (int, error) {
	if b.read > b.due && !b.ended {
		b.renewDeadline()
	}
	n, err := b.in.Read(p)
	b.read += int64(n)
	if b.share != nil && b.read > b.share.Size() && b.share.Size() < maxHeldBody {
		b.share.Grow(bodyPiece)
	}
	return n, err
}

// discard lets a caller that is refused finish sending. One that is cut off may see
// only a reset connection.
func (b *body) discard() { _, _ = io.CopyN(io.Discard, b, maxHeldBody) }

func (b *body) release() { b.share.Release() }

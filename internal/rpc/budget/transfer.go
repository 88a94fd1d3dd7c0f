package budget

import (
	"io"
	"sync/atomic"
	"time"
)

const (
	// Piece is the unit of a transfer's progress, in bytes.
	Piece = 256 << 10
	// stallTime is how long a peer may take over a piece while it holds memory that
	// others are waiting for.
	stallTime = 3 * time.Second
)

// A Transfer follows one direction of a connection, so that a Budget can tell a
// peer that has stalled. One goroutine at a time may read or write through it.
type Transfer struct {
	// Drop makes the read or write that is under way fail. It must not block.
	Drop func()

	moved  int           // bytes of the present piece
	waited time.Duration // spent in reads or writes of the present piece
	// since is the start of the call under way, less waited. It is nil between calls.
	since atomic.Pointer[time.Time]
}

// Reader returns a reader of one message from r.
func (t *Transfer) Reader(r io.Reader) io.Reader {
	t.moved, t.waited = 0, 0
	read := r.Read
	return readerFunc(func(p []byte) (int, error) { return t.move(read, p) })
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// Write writes p to w, and calls beforePiece before each piece.
func (t *Transfer) Write(w io.Writer, p []byte, beforePiece func()) (n int, err error) {
	for n < len(p) && err == nil {
		beforePiece()
		t.moved, t.waited = 0, 0
		var more int
		more, err = t.move(w.Write, p[n:min(n+Piece, len(p))])
		n += more
	}
	return n, err
}

// move makes one read or write. Only the time inside such calls counts towards a stall,
// so the agent's own slowness is not blamed on the peer.
func (t *Transfer) move(call func([]byte) (int, error), p []byte) (int, error) {
	since := time.Now().Add(-t.waited)
	t.since.Store(&since)
	n, err := call(p)
	t.since.Store(nil)
	t.moved += n
	t.waited = time.Since(since)
	if t.moved >= Piece {
		t.moved, t.waited = 0, 0
	}
	return n, err
}

func (t *Transfer) stalled() bool {
	since := t.since.Load()
	return since != nil && time.Since(*since) >= stallTime
}

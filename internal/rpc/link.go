package rpc

import (
	"bufio"
	"context"
	"errors"
	"net"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/rpc/budget"
)

const (
	bufferSize = 32 << 10
	// writeTimeout cuts off a peer that takes longer to read one budget.Piece.
	writeTimeout = 30 * time.Second
	// maxBacklog is how many bytes of small replies may wait for a peer to read them.
	maxBacklog = 256 << 10
)

var errStalled = errors.New("it stalled while holding memory that others were waiting for")

// A link sends and receives frames on one connection. Frames sent while a write
// is under way share the next one, which is most of what makes RPC cheap.
type link struct {
	conn    net.Conn
	in      *bufio.Reader
	heard   atomic.Bool  // set whenever bytes arrive
	heardAt atomic.Int64 // when they last did, as a duration since started

	ctx   context.Context // done, with the cause, once the link is closed
	close context.CancelCauseFunc

	reading, writing budget.Transfer

	mu      sync.Mutex
	out     []byte       // small frames
	large   []largeFrame // queued without a copy; small frames overtake them
	drained *sync.Cond   // out was emptied, or the link closed
	queued  chan struct{}
}

type largeFrame struct {
	frame
	written chan struct{}
}

func newLink(conn net.Conn) *link {
	l := &link{conn: conn, queued: make(chan struct{}, 1)}
	l.heardAt.Store(int64(time.Since(started)))
	l.in = bufio.NewReaderSize(l, bufferSize)
	l.ctx, l.close = context.WithCancelCause(context.Background())
	l.reading.Drop = func() { l.close(errStalled) }
	l.writing.Drop = l.reading.Drop
	l.drained = sync.NewCond(&l.mu)
	context.AfterFunc(l.ctx, func() {
		l.mu.Lock()
		l.drained.Broadcast()
		l.mu.Unlock()
		conn.Close()
	})
	go l.flush()
	return l
}

func (l *link) Read(p []byte) (int, error) {
	n, err := l.conn.Read(p)
	l.heard.Store(true)
	if n > 0 {
		l.heardAt.Store(int64(time.Since(started)))
	}
	return n, err
}

// receive reads frames with next until that fails, then closes the link.
func (l *link) receive(next func() error) {
	for {
		if err := next(); err != nil {
			l.close(err)
			return
		}
	}
}

// send queues a frame. For a large one it returns a channel that is closed once the
// frame is written, and otherwise nil.
func (l *link) send(f frame) (written chan struct{}) {
	l.mu.Lock()
	if len(f.head)+len(f.body) > budget.Small {
		written = make(chan struct{})
		l.large = append(l.large, largeFrame{f, written})
	} else {
		l.out = f.appendTo(l.out)
	}
	l.mu.Unlock()
	pace.Nudge(l.queued)
	return written
}

// withdraw drops a call's large frame if it is still waiting to be written.
func (l *link) withdraw(call uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.large = slices.DeleteFunc(l.large, func(f largeFrame) bool { return f.call == call })
}

// awaitRoom waits while more than maxBacklog bytes are queued for the peer. Only the
// server's end calls it. If both did, each could stop reading until the other read.
func (l *link) awaitRoom() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.out) > maxBacklog && l.ctx.Err() == nil {
		l.drained.Wait()
	}
}

// flush writes queued frames until the link is closed.
func (l *link) flush() {
	var batch []byte
	for {
		select {
		case <-l.queued:
		case <-l.ctx.Done():
			return
		}
		// Yield, so that goroutines which are about to send can join this write. Unlike
		// a timer, that adds no delay when there are none.
		runtime.Gosched()
		if cap(batch) > 4*bufferSize {
			batch = nil // do not keep the memory of a burst
		}
		var large largeFrame
		batch, large = l.takeQueued(batch[:0])
		if large.written != nil {
			batch = large.appendPrefix(batch)
		}
		if err := l.write(batch, large.head, large.body); err != nil {
			l.close(err)
			return
		}
		if large.written != nil {
			close(large.written)
		}
	}
}

// takeQueued removes all small frames and the first large one, if any, from the queue.
// The empty buffer spare collects the small frames that follow.
func (l *link) takeQueued(spare []byte) (small []byte, large largeFrame) {
	l.mu.Lock()
	defer l.mu.Unlock()
	small, l.out = l.out, spare
	l.drained.Broadcast()
	if len(l.large) > 0 {
		large = l.large[0]
		l.large[0] = largeFrame{}
		l.large = l.large[1:]
		pace.Nudge(l.queued)
	}
	return small, large
}

func (l *link) write(parts ...[]byte) error {
	for _, part := range parts {
		if _, err := l.writing.Write(l.conn, part, l.renewDeadline); err != nil {
			return err
		}
	}
	return nil
}

func (l *link) renewDeadline() {
	_ = l.conn.SetWriteDeadline(time.Now().Add(writeTimeout)) // the write reports a closed connection
}

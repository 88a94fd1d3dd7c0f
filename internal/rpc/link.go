package rpc

import (
	"context"
	"errors"
	"net"
	"runtime"
	"slices"
	"sync"
	"time"

	"muster/internal/rpc/budget"
)

const (
	// writeTimeout cuts off a peer that takes longer to read one budget.Piece.
	writeTimeout = 30 * time.Second
	// maxBacklog is how many bytes of small replies may wait for a peer to read them.
	maxBacklog = 256 << 10
	// maxPooledBatch keeps the memory of a burst out of the pool.
	maxPooledBatch = 128 << 10
)

var errStalled = errors.New("it stalled while holding memory that others were waiting for")

// A link sends and receives frames on one connection. Frames sent while a write
// is under way share the next one, which is most of what makes RPC cheap.
//
// A server has a link for every agent, and most are idle. So a link has a write buffer
// and a writing goroutine only while it has something to send.
type link struct {
	conn net.Conn
	in   *inbound

	ctx   context.Context // done, with the cause, once the link is closed
	close context.CancelCauseFunc

	reading, writing budget.Transfer

	mu       sync.Mutex
	out      *batch       // nil if no small frame is queued
	large    []largeFrame // queued without a copy; small frames overtake them
	drained  *sync.Cond   // out was emptied, or the link closed
	flushing bool
}

// A batch is the small frames of one write.
type batch struct{ data []byte }

var batches = sync.Pool{New: func() any { return &batch{} }}

func (b *batch) recycle() {
	if cap(b.data) <= maxPooledBatch {
		b.data = b.data[:0]
		batches.Put(b)
	}
}

type largeFrame struct {
	frame
	written chan struct{}
}

func newLink(conn net.Conn) *link {
	l := &link{conn: conn, in: newInbound(conn)}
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
	return l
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
	written, mustFlush := l.queue(f)
	if mustFlush {
		go l.flush()
	}
	return written
}

// sendAlone is send for a frame that no other is about to follow. It writes on the caller's
// goroutine, which saves waking another, so it blocks if the peer does not read.
func (l *link) sendAlone(f frame) (written chan struct{}) {
	written, mustFlush := l.queue(f)
	if mustFlush && l.writeQueued() {
		go l.flush()
	}
	return written
}

func (l *link) queue(f frame) (written chan struct{}, mustFlush bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(f.head)+len(f.body) > budget.Small {
		written = make(chan struct{})
		l.large = append(l.large, largeFrame{f, written})
	} else {
		if l.out == nil {
			l.out = batches.Get().(*batch)
		}
		l.out.data = f.appendTo(l.out.data)
	}
	mustFlush, l.flushing = !l.flushing, true
	return written, mustFlush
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
	for l.out != nil && len(l.out.data) > maxBacklog && l.ctx.Err() == nil {
		l.drained.Wait()
	}
}

// flush writes queued frames until there are none.
func (l *link) flush() {
	for more := true; more; more = l.writeQueued() {
		// Yield, so that goroutines which are about to send can join this write. Unlike
		// a timer, that adds no delay when there are none.
		runtime.Gosched()
	}
}

// writeQueued makes one write, and reports whether more frames are queued. If not, the next
// send starts a new flush, unless the write has failed.
func (l *link) writeQueued() (more bool) {
	small, large := l.takeQueued()
	if large.written != nil {
		small.data = large.appendPrefix(small.data)
	}
	if err := l.write(small.data, large.head, large.body); err != nil {
		l.close(err)
		return false
	}
	small.recycle()
	if large.written != nil {
		close(large.written)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.flushing = l.out != nil || len(l.large) > 0
	return l.flushing
}

// takeQueued removes all small frames and the first large one, if any, from the queue.
func (l *link) takeQueued() (small *batch, large largeFrame) {
	l.mu.Lock()
	defer l.mu.Unlock()
	small, l.out = l.out, nil
	if small == nil {
		small = batches.Get().(*batch)
	}
	l.drained.Broadcast()
	if len(l.large) > 0 {
		large = l.large[0]
		l.large[0] = largeFrame{}
		l.large = l.large[1:]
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

package rpc

import (
	"bufio"
	"context"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"muster/internal/pace"
)

const (
	bufferSize = 32 << 10
	// writeTimeout cuts off a peer that has stopped reading.
	writeTimeout = 30 * time.Second
)

// A link sends and receives frames on one connection. Frames sent while a write
// is under way share the next one, which is most of what makes RPC cheap.
type link struct {
	conn    net.Conn
	in      *bufio.Reader
	heard   atomic.Bool  // set whenever bytes arrive
	heardAt atomic.Int64 // when they last did, since started

	ctx   context.Context // done, with the cause, once the link is closed
	close context.CancelCauseFunc

	mu     sync.Mutex
	out    []byte
	queued chan struct{}
}

func newLink(conn net.Conn) *link {
	l := &link{conn: conn, queued: make(chan struct{}, 1)}
	l.heardAt.Store(int64(time.Since(started)))
	l.in = bufio.NewReaderSize(l, bufferSize)
	l.ctx, l.close = context.WithCancelCause(context.Background())
	context.AfterFunc(l.ctx, func() { conn.Close() })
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

// receive passes on frames until the link fails or handle does, then closes it.
func (l *link) receive(limit int, handle func(frame) error) {
	for {
		f, err := readFrame(l.in, limit)
		if err == nil {
			err = handle(f)
		}
		if err != nil {
			l.close(err)
			return
		}
	}
}

func (l *link) send(f frame) {
	l.mu.Lock()
	l.out = f.appendTo(l.out)
	l.mu.Unlock()
	pace.Nudge(l.queued)
}

func (l *link) flush() {
	var batch []byte
	for {
		select {
		case <-l.queued:
		case <-l.ctx.Done():
			return
		}
		// Goroutines that are ready to send get to go first; nobody waits for company.
		runtime.Gosched()
		if cap(batch) > 4*bufferSize {
			batch = nil
		}
		l.mu.Lock()
		batch, l.out = l.out, batch[:0]
		l.mu.Unlock()
		if len(batch) == 0 {
			continue
		}
		_ = l.conn.SetWriteDeadline(time.Now().Add(writeTimeout)) // the write reports a closed connection
		if _, err := l.conn.Write(batch); err != nil {
			l.close(err)
			return
		}
	}
}

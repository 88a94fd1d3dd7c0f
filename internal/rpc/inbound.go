package rpc

import (
	"io"
	"sync/atomic"
	"time"
)

// The least and the most that a connection's read buffer holds, in bytes.
const (
	minBuffer = 512
	maxBuffer = 32 << 10
)

// shrinkAfter is the silence after which a read buffer goes back to its least size.
const shrinkAfter = time.Second

// An inbound buffers what arrives on a connection, and notes when it did.
//
// A bufio.Reader has one size for life. This buffer grows while reads fill it, so a busy
// connection makes few system calls and ten thousand idle ones take little memory.
type inbound struct {
	conn    io.Reader
	heardAt atomic.Int64 // as a duration since started

	buffer, unread []byte
	nextSize       int
}

func newInbound(conn io.Reader) *inbound {
	in := &inbound{conn: conn, nextSize: minBuffer}
	in.heardAt.Store(int64(time.Since(started)))
	return in
}

// lastHeard returns when bytes last arrived. Any goroutine may call it.
func (in *inbound) lastHeard() time.Time { return started.Add(time.Duration(in.heardAt.Load())) }

func (in *inbound) Read(p []byte) (int, error) {
	if len(in.unread) == 0 {
		if len(p) >= maxBuffer {
			return in.read(p) // the buffer would only add a copy
		}
		if err := in.fill(); err != nil {
			return 0, err
		}
	}
	n := copy(p, in.unread)
	in.unread = in.unread[n:]
	return n, nil
}

func (in *inbound) fill() error {
	if len(in.buffer) != in.nextSize {
		in.buffer, in.unread = make([]byte, in.nextSize), nil
	}
	before := in.lastHeard()
	n, err := in.read(in.buffer)
	if n == 0 {
		return err
	}
	in.unread = in.buffer[:n]
	switch {
	case n == len(in.buffer):
		in.nextSize = min(4*n, maxBuffer)
	case in.lastHeard().Sub(before) > shrinkAfter:
		in.nextSize = minBuffer
	}
	return nil // an error that came with bytes comes again at the next read
}

func (in *inbound) read(p []byte) (int, error) {
	n, err := in.conn.Read(p)
	if n > 0 {
		in.heardAt.Store(int64(time.Since(started)))
	}
	return n, err
}

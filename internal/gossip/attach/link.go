package attach

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"muster/internal/lib/codec"
)

const (
	headerSize = 4
	// maxBacklog is how many bytes may wait for a peer to read them before it is cut off.
	// It holds all the events that a server keeps.
	maxBacklog   = 512 << 10
	writeTimeout = 30 * time.Second
)

// A Link carries messages both ways on one connection. A server has thousands, so an idle
// one holds no buffer, and no goroutine but its reader's.
type Link struct {
	conn         net.Conn
	binding      []byte // a secret of this TLS session
	accepts      bool   // this end accepted the connection
	serverHasKey bool   // it offered proofs
	maxMessage   int
	header       [headerSize]byte
	done         chan struct{}

	mu       sync.Mutex
	err      error // why it was closed
	out      []byte
	flushing bool
	lastCall uint64
	calls    map[uint64]chan<- codec.Raw
}

// A Frame is an encoded message, which can be sent on many links.
type Frame []byte

// NewFrame encodes a message that wants no reply.
func NewFrame(kind Kind, body any) Frame { return encode(kind, 0, body) }

func encode(kind Kind, call uint64, body any) Frame {
	raw, err := codec.Marshal(body)
	if err == nil {
		raw, err = codec.Marshal(Message{Kind: kind, Call: call, Body: raw})
	}
	if err != nil {
		panic(err) // every body is plain data
	}
	return append(binary.BigEndian.AppendUint32(make(Frame, 0, headerSize+len(raw)), uint32(len(raw))), raw...)
}

// Send queues a frame, and never blocks.
func (l *Link) Send(frame Frame) {
	if !l.queue(frame) {
		go l.flush(frame)
	}
}

// queue reports false if no write is under way, and the caller must flush the frame.
func (l *Link) queue(frame Frame) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.err != nil:
	case len(l.out) > max(maxBacklog, l.maxMessage):
		l.closeLocked(errors.New("it stopped reading"))
	case l.flushing:
		l.out = append(l.out, frame...)
	default:
		l.flushing = true
		return false
	}
	return true
}

func (l *Link) flush(batch []byte) {
	for len(batch) > 0 {
		_ = l.conn.SetWriteDeadline(time.Now().Add(writeTimeout)) // the write reports a closed connection
		if _, err := l.conn.Write(batch); err != nil {
			l.Close(err)
			return
		}
		l.mu.Lock()
		batch, l.out = l.out, nil
		l.flushing = len(batch) > 0
		l.mu.Unlock()
	}
}

// Reply answers a message.
func (l *Link) Reply(to Message, body any) { l.Send(encode(kindReply, to.Call, body)) }

// ReplyInPlace is Reply on the caller's goroutine, which saves waking another. It blocks while
// the peer does not read, so only one end of a link may use it.
func (l *Link) ReplyInPlace(to Message, body any) {
	if frame := encode(kindReply, to.Call, body); !l.queue(frame) {
		l.flush(frame)
	}
}

// Call sends a message and decodes its reply. Another goroutine must be calling Next.
func (l *Link) Call(ctx context.Context, kind Kind, body, reply any) error {
	answered := make(chan codec.Raw, 1)
	l.mu.Lock()
	l.lastCall++
	call := l.lastCall
	if l.calls == nil {
		l.calls = map[uint64]chan<- codec.Raw{}
	}
	l.calls[call] = answered
	l.mu.Unlock()
	defer l.takeCall(call)
	l.Send(encode(kind, call, body))
	select {
	case raw := <-answered:
		return codec.Unmarshal(raw, reply)
	case <-l.done:
		return l.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *Link) takeCall(call uint64) chan<- codec.Raw {
	l.mu.Lock()
	defer l.mu.Unlock()
	answered := l.calls[call]
	delete(l.calls, call)
	return answered
}

// Next returns the next message that is not a reply. After an error the link is closed.
func (l *Link) Next() (Message, error) {
	for {
		m, err := l.read()
		if err != nil {
			l.Close(err)
			return m, l.Err()
		}
		if m.Kind != kindReply {
			return m, nil
		}
		if answered := l.takeCall(m.Call); answered != nil {
			answered <- m.Body
		}
	}
}

func (l *Link) read() (m Message, err error) {
	if _, err := io.ReadFull(l.conn, l.header[:]); err != nil {
		return m, err
	}
	size := int64(binary.BigEndian.Uint32(l.header[:]))
	if size > int64(l.maxMessage) {
		return m, fmt.Errorf("it sent a message of %d bytes, and the limit is %d", size, l.maxMessage)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(l.conn, data); err != nil {
		return m, err
	}
	err = codec.Unmarshal(data, &m)
	return m, err
}

// Expect decodes the next message, which must be of the given kind.
func (l *Link) Expect(kind Kind, body any) error {
	m, err := l.Next()
	if err != nil {
		return err
	}
	if m.Kind != kind {
		return fmt.Errorf("it sent a message of kind %d, not %d", m.Kind, kind)
	}
	return codec.Unmarshal(m.Body, body)
}

// SetMaxMessage sets the size of the largest message that Next takes, and lets one of
// that size wait to be written. Call it before the link is shared.
func (l *Link) SetMaxMessage(bytes int) { l.maxMessage = bytes }

// Close ends the link. Only the first cause is kept.
func (l *Link) Close(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closeLocked(cause)
}

func (l *Link) closeLocked(cause error) {
	if l.err == nil {
		l.err, l.out = cause, nil
		close(l.done)
		go l.conn.Close() // TLS writes an alert, which can block
	}
}

// Done is closed when the link is.
func (l *Link) Done() <-chan struct{} { return l.done }

// Err returns why the link was closed, or nil.
func (l *Link) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

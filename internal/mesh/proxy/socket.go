package proxy

import (
	"crypto/tls"
	"net"
	"net/netip"
	"sync/atomic"
	"time"
)

// A socket is a TCP or Unix connection that can be read without waiting, and that can be handed
// back bytes that were read from it. One goroutine may read while another writes.
type socket struct {
	net.Conn
	system systemCalls
	// unread is returned before anything more is read.
	unread []byte
	// noWait makes Read return errWouldBlock if nothing has arrived.
	noWait bool
	// halfClosing makes SetWriteDeadline do nothing. crypto/tls gives its closing alert 5 s, after
	// which a peer that reads slowly would never learn that the stream has ended.
	halfClosing atomic.Bool
	// onClose, if set, stops what waits to reset the socket.
	onClose atomic.Pointer[func() bool]
}

func newSocket(conn net.Conn) *socket {
	s := &socket{Conn: conn}
	s.system.init(conn)
	return s
}

func (s *socket) Read(p []byte) (int, error) {
	if len(s.unread) == 0 {
		return s.system.read(p, s.noWait)
	}
	n := copy(p, s.unread)
	if s.unread = s.unread[n:]; len(s.unread) == 0 {
		s.unread = nil
	}
	return n, nil
}

func (s *socket) Write(p []byte) (int, error) { return s.system.write(p) }

func (s *socket) Close() error {
	if stop := s.onClose.Load(); stop != nil {
		(*stop)()
	}
	return s.Conn.Close()
}

func (s *socket) SetWriteDeadline(t time.Time) error {
	if s.halfClosing.Load() {
		return nil
	}
	return s.Conn.SetWriteDeadline(t)
}

// wouldBlock calls itself temporary, so that a tls.Conn above the socket stays usable after it.
type wouldBlock struct{}

func (wouldBlock) Error() string   { return "nothing has arrived" }
func (wouldBlock) Timeout() bool   { return true }
func (wouldBlock) Temporary() bool { return true }

var errWouldBlock error = wouldBlock{}

// A stream is a socket as the protocol above sees it: through TLS, if there is any.
type stream struct {
	net.Conn // a *tls.Conn, or the socket itself
	socket   *socket
}

func plainStream(conn net.Conn) stream {
	s := newSocket(conn)
	return stream{s, s}
}

// readReady fills p with what has already arrived.
func (s stream) readReady(p []byte) (total int, err error) {
	s.socket.noWait = true
	for total < len(p) && err == nil {
		var n int
		n, err = s.Read(p[total:])
		total += n
	}
	s.socket.noWait = false
	if err == errWouldBlock { //nolint:errorlint // crypto/tls returns it as it is
		err = nil
	}
	return total, err
}

// closeWrite tells the other side that nothing more will be sent.
func (s stream) closeWrite() {
	conn := s.socket.Conn
	if secure, ok := s.Conn.(*tls.Conn); ok {
		conn = secure
		s.socket.halfClosing.Store(true)
	}
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite() // a broken connection shows in the next read
	}
}

// reset closes the connection in a way that the other side cannot take for a clean end. Unlike
// Close, it writes nothing, so it never waits.
func (s stream) reset() {
	if tcp, ok := s.socket.Conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // fails only if it is closed already
	}
	s.socket.Close()
}

// addressOf returns the zero value for a Unix socket.
func addressOf(addr net.Addr) netip.AddrPort {
	tcp, ok := addr.(*net.TCPAddr)
	if !ok {
		return netip.AddrPort{}
	}
	address := tcp.AddrPort()
	return netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
}

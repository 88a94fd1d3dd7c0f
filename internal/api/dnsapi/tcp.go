package dnsapi

import (
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/net/netutil"
)

const (
	maxConnections = 1024 // for each address; more wait to be accepted
	// With more than busyConnections open, each is closed after its reply. Clients that
	// hold theirs open then cannot keep others out.
	busyConnections = maxConnections * 3 / 4
	writeTimeout    = 10 * time.Second
)

func (s *Server) serveTCP(listener net.Listener) {
	bounded := &tcpListener{Listener: listener}
	server := dns.Server{
		Listener:       netutil.LimitListener(bounded, maxConnections),
		MaxTCPQueries:  -1,
		DecorateReader: func(reader dns.Reader) dns.Reader { return smallQueryReader{reader} },
		Handler: dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
			if s.ctx.Err() == nil {
				client := w.RemoteAddr().(*net.TCPAddr).AddrPort().Addr()
				_, _ = w.Write(s.answer(query, Caller{Addr: client, TCP: true}, newScratch())) // A client that has gone is not worth a log line.
			}
			if s.ctx.Err() != nil || bounded.open.Load() > busyConnections {
				w.Close()
			}
		}),
	}
	go func() {
		if err := server.ActivateAndServe(); s.ctx.Err() == nil {
			s.options.Logger.Error("DNS stopped accepting TCP connections", "error", err)
		}
	}()
}

// smallQueryReader ends a connection whose query is too large, before it is unpacked.
type smallQueryReader struct{ dns.Reader }

func (r smallQueryReader) ReadTCP(conn net.Conn, timeout time.Duration) ([]byte, error) {
	query, err := r.Reader.ReadTCP(conn, timeout)
	if len(query) > maxQuerySize {
		return nil, fmt.Errorf("a query of %d bytes is over the limit of %d", len(query), maxQuerySize)
	}
	return query, err
}

// tcpListener counts its open connections, and bounds what each can hold.
type tcpListener struct {
	net.Listener
	open atomic.Int64
}

func (l *tcpListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	// The kernel would let the buffer of a client that never reads grow to megabytes.
	_ = conn.(*net.TCPConn).SetWriteBuffer(dns.MaxMsgSize) // If this fails, so do reads.
	l.open.Add(1)
	return &tcpConn{Conn: conn, uncount: sync.OnceFunc(func() { l.open.Add(-1) })}, nil
}

type tcpConn struct {
	net.Conn
	uncount func()
}

// Write drops a client that asks and never reads. The library has a WriteTimeout
// field, but does not apply it.
func (c *tcpConn) Write(data []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(writeTimeout)) // If this fails, so does the write.
	n, err := c.Conn.Write(data)
	if err != nil {
		c.Close()
	}
	return n, err
}

func (c *tcpConn) Close() error {
	c.uncount()
	return c.Conn.Close()
}

package proxy

import (
	"cmp"
	"context"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"sync"
	"time"

	"muster/internal/mesh/plan"
)

// These bound what one HTTP/2 caller or upstream can make the proxy hold.
const (
	maxConcurrentStreams = 250
	streamWindowBytes    = 256 << 10
	maxFrameBytes        = 16 << 10
	// outsiderWindowBytes is shared by all the streams of a caller from outside the mesh.
	outsiderWindowBytes = 1 << 20
)

// bareHTTP2 has net/http speak HTTP/2 on a connection as it is. The proxy does the TLS.
func bareHTTP2() (*http.Protocols, *http.HTTP2Config) {
	protocols := new(http.Protocols)
	protocols.SetUnencryptedHTTP2(true)
	return protocols, &http.HTTP2Config{
		MaxConcurrentStreams:      maxConcurrentStreams,
		MaxReceiveBufferPerStream: streamWindowBytes,
		MaxReadFrameSize:          maxFrameBytes,
		// Many callers share a connection between proxies, and a few stalled ones must not fill it.
		MaxReceiveBufferPerConnection: 1 << 30,
	}
}

// serveHTTP2 gives the connection a server of its own, which can be asked to wind down alone.
func (s *session) serveHTTP2(conn net.Conn) {
	watched := &watchedConn{Conn: conn, closed: make(chan struct{})}
	server := &http.Server{
		Handler:                      s,
		MaxHeaderBytes:               cmp.Or(s.bound().handler.HTTP.MaxHeaderBytes, defaultMaxHeaderBytes),
		ErrorLog:                     log.New(io.Discard, "", 0), // callers' mistakes, which they are told of
		DisableGeneralOptionsHandler: true,
	}
	server.Protocols, server.HTTP2 = bareHTTP2()
	if s.caller == nil && s.role != plan.Outbound {
		server.HTTP2.MaxReceiveBufferPerConnection = outsiderWindowBytes
	}
	// Shutdown sends GOAWAY only on a connection that is being served, as this state shows.
	server.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateIdle {
			s.setGoAway(func() { go server.Shutdown(s.ctx) }) //nolint:errcheck // the session waits for the close
		}
	}
	_ = server.Serve(oneConnListener{watched}) // it returns once it has taken the connection
	<-watched.closed
}

func (s *session) setGoAway(goAway func()) {
	s.mu.Lock()
	first := s.goAway == nil
	if first {
		s.goAway = sync.OnceFunc(goAway)
	}
	s.mu.Unlock()
	if first && s.draining.Load() {
		s.checkIdle()
	}
}

// ServeHTTP serves one HTTP/2 stream.
func (s *session) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	client := &http2Stream{ResponseWriter: w, control: http.NewResponseController(w)}
	x := &exchange{record: record{session: s, began: now()}, client: client, request: request}
	if request.ContentLength != 0 {
		x.trailerNames = announcedTrailers(request.Trailer)
		x.body = newUpload(x, false)
	}
	defer context.AfterFunc(request.Context(), func() { x.abort(newFailure(causeCancelled, "the caller left")) })()
	if !x.serve() {
		panic(http.ErrAbortHandler) // net/http's way to reset a stream
	}
}

// An http2Stream is the caller's side of an HTTP/2 exchange.
type http2Stream struct {
	http.ResponseWriter
	control *http.ResponseController
}

func (c *http2Stream) inform(status int, header http.Header) {
	if status == http.StatusContinue { // net/http sends it when the body is first read
		return
	}
	maps.Copy(c.Header(), header)
	c.WriteHeader(status)
	clear(c.Header())
}

func (c *http2Stream) begin(_ *exchange, response *http.Response) {
	header := c.Header()
	// A nil value keeps net/http from making one up. With a length, a gRPC status that stands
	// alone in the head would not be the last frame.
	header["Content-Type"], header["Content-Length"], header["Date"] = nil, nil, nil
	maps.Copy(header, response.Header)
	if names := announcedTrailers(response.Trailer); len(names) > 0 {
		header["Trailer"] = names
	}
	c.WriteHeader(response.StatusCode)
}

func (c *http2Stream) Flush() error { return c.control.Flush() }

func (c *http2Stream) end(trailer http.Header) error {
	header := c.Header()
	for name, values := range trailer {
		delete(header, name)
		header[http.TrailerPrefix+name] = values
	}
	return nil
}

func (c *http2Stream) interrupt() {
	_ = c.control.SetWriteDeadline(time.Unix(1, 0)) // a deadline in the past resets the stream
}

// watch has nothing to do, since the request's context ends when the caller leaves.
func (*http2Stream) watch(*exchange) {}

// A watchedConn is a connection that says when it is closed.
type watchedConn struct {
	net.Conn
	accepted bool
	once     sync.Once
	closed   chan struct{}
}

func (c *watchedConn) Close() error {
	defer c.once.Do(func() { close(c.closed) })
	return c.Conn.Close()
}

// A oneConnListener hands net/http its one connection.
type oneConnListener struct{ conn *watchedConn }

func (l oneConnListener) Accept() (net.Conn, error) {
	if l.conn.accepted {
		return nil, net.ErrClosed
	}
	l.conn.accepted = true
	return l.conn, nil
}

func (oneConnListener) Close() error     { return nil }
func (l oneConnListener) Addr() net.Addr { return l.conn.LocalAddr() }

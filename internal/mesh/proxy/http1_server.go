package proxy

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"net"
	"net/http"
	"time"
)

const (
	// defaultMaxHeaderBytes bounds the head of a request or a response.
	defaultMaxHeaderBytes = 64 << 10
	// lingerTimeout is how long a caller may go on sending a body that will not be read. Closing
	// at once would reset the connection, and could destroy the response.
	lingerTimeout = time.Second
	// http2Preface is how an HTTP/2 connection starts. No HTTP/1 request is shorter than this part.
	http2Preface = "PRI * HTTP/2"
)

var errHeadTooLarge = errors.New("the headers are too large")

// An http1Server reads a session's requests and writes their responses, on the session's goroutine.
type http1Server struct {
	session *session
	in      *bufio.Reader
	out     *bufio.Writer

	// While a head is being read, headBudget is what more may be read for it.
	inHead     bool
	headBudget int
	leaveRoom  func()

	// These describe the current response.
	chunked, closing bool
	// watched, if set, is closed when the goroutine that watches the caller has stopped reading.
	watched chan struct{}
}

// serveHTTP serves either version of HTTP, as the caller's first bytes say.
func (s *session) serveHTTP() {
	c := &http1Server{session: s, out: bufio.NewWriter(s.conn)}
	c.in = bufio.NewReader(c)
	start, err := c.in.Peek(len(http2Preface))
	switch {
	case err != nil:
	case string(start) == http2Preface:
		s.serveHTTP2(bufferedConn{s.conn, c.in})
	default:
		for c.serveRequest() {
		}
	}
}

// Read is what the buffer reads from. A head that does not come in one piece is bounded here.
func (c *http1Server) Read(p []byte) (int, error) {
	if !c.inHead {
		return c.session.conn.Read(p)
	}
	if c.headBudget <= 0 {
		return 0, errHeadTooLarge
	}
	if c.leaveRoom == nil {
		c.leaveRoom = c.session.proxy.strangers.enter(c.session.conn.socket, headTimeout)
	}
	n, err := c.session.conn.Read(p[:min(len(p), c.headBudget)])
	c.headBudget -= n
	return n, err
}

// serveRequest reports whether the connection can take another.
func (c *http1Server) serveRequest() bool {
	if !c.awaitRequest() {
		return false
	}
	x := &exchange{record: record{session: c.session, began: now()}, client: c}
	c.session.activity.touchAt(x.began)
	if x.request, x.failure = c.readRequest(); x.failure != nil {
		c.reject(x)
		return false
	}
	if length := x.request.ContentLength; length != 0 {
		x.trailerNames = announcedTrailers(x.request.Trailer)
		x.body = newUpload(x, length > 0 && length <= int64(c.in.Buffered()))
	}
	if !x.serve() {
		c.interrupt()
		return false
	}
	if !x.body.complete() {
		c.linger()
	}
	return !c.closing
}

func (c *http1Server) awaitRequest() bool {
	if c.watched != nil {
		<-c.watched
		c.watched = nil
	}
	// Some old clients send an empty line after a body.
	for range len("\r\n\r\n") + 1 {
		first, err := c.in.Peek(1)
		if err != nil {
			return false
		}
		if first[0] != '\r' && first[0] != '\n' {
			break
		}
		_, _ = c.in.Discard(1) // it is in the buffer
	}
	return true
}

func (c *http1Server) readRequest() (*http.Request, *failure) {
	limit := cmp.Or(c.session.bound().handler.HTTP.MaxHeaderBytes, defaultMaxHeaderBytes)
	c.inHead, c.headBudget = true, limit-c.in.Buffered()
	request, err := http.ReadRequest(c.in)
	c.inHead = false
	if c.leaveRoom != nil {
		c.leaveRoom()
		c.leaveRoom = nil
	}
	switch {
	case err != nil && c.headBudget <= 0, c.headBudget+c.in.Buffered() < 0:
		return nil, newFailure(causeLargeHead, "the request's headers are over %d bytes", limit)
	case err != nil:
		return nil, newFailure(causeBadRequest, "%v", err)
	case request.ProtoMajor != 1:
		return nil, newFailure(causeBadRequest, "unsupported version %s", request.Proto)
	}
	return request, nil
}

// reject answers what could not be read as a request.
func (c *http1Server) reject(x *exchange) {
	b := c.session.bound()
	x.request = &http.Request{ProtoMajor: 1, ProtoMinor: 1, Close: true}
	x.record.exchange, x.service = x, b.handler.Service
	_ = x.respond(x.failure.answer(x.request)) // the connection closes either way
	c.session.proxy.report(b, &x.record)
	c.linger()
}

func (c *http1Server) linger() {
	conn := c.session.conn
	conn.closeWrite()
	if conn.socket.SetReadDeadline(time.Now().Add(lingerTimeout)) == nil {
		// This goes below the socket's own state, which the upload's goroutine may be using.
		_, _ = io.Copy(io.Discard, conn.socket.Conn)
	}
}

func (c *http1Server) inform(status int, header http.Header) {
	writeStatusLine(c.out, status)
	writeFields(c.out, header)
	c.out.WriteString("\r\n")
	c.out.Flush()
}

func (c *http1Server) begin(x *exchange, response *http.Response) {
	request, length := x.request, response.ContentLength
	http10 := request.ProtoMinor == 0
	names := announcedTrailers(response.Trailer)
	// HTTP/2 can have both a length and trailers, where HTTP/1 must choose.
	if !http10 && length != 0 && (len(names) > 0 || response.ProtoMajor == 2 && x.wantsTrailers) {
		length = unknownLength
	}
	// After a malformed request, what follows it cannot be trusted to be the next.
	malformed := x.failure != nil && x.failure.cause == causeBadRequest
	c.closing = request.Close || malformed || c.session.draining.Load() || !x.body.complete()
	c.chunked = false

	writeStatusLine(c.out, response.StatusCode)
	writeFields(c.out, response.Header)
	switch {
	case response.StatusCode == http.StatusNoContent:
	case response.StatusCode == http.StatusNotModified, request.Method == http.MethodHead:
		response.Body = http.NoBody
		if stated := response.Header["Content-Length"]; len(stated) == 1 {
			writeStrings(c.out, "Content-Length: ", stated[0], "\r\n")
		}
	case length == unknownLength && http10:
		c.closing = true
	default:
		c.chunked = length == unknownLength
		writeFraming(c.out, length, names)
	}
	switch {
	case c.closing:
		c.out.WriteString("Connection: close\r\n")
	case http10:
		c.out.WriteString("Connection: keep-alive\r\n")
	}
	c.out.WriteString("\r\n")
}

func (c *http1Server) Write(p []byte) (int, error) {
	if c.chunked {
		return writeChunk(c.out, p)
	}
	return c.out.Write(p)
}

func (c *http1Server) Flush() error { return c.out.Flush() }

func (c *http1Server) end(trailer http.Header) error {
	if c.chunked {
		writeLastChunk(c.out, trailer)
	}
	return c.out.Flush()
}

func (c *http1Server) interrupt() { c.session.conn.reset() }

// watch waits for the next request's first byte, which is also how a caller is seen to leave.
func (c *http1Server) watch(x *exchange) {
	watched := make(chan struct{})
	c.watched = watched
	go func() {
		defer close(watched)
		switch _, err := c.in.Peek(1); {
		case errors.Is(err, io.EOF):
			x.callerDone()
		case err != nil:
			x.abort(newFailure(causeCancelled, "the caller left: %v", err))
		}
	}()
}

// A bufferedConn is a connection whose first bytes are in a buffer.
type bufferedConn struct {
	net.Conn
	buffer *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) {
	if c.buffer.Buffered() > 0 {
		return c.buffer.Read(p)
	}
	return c.Conn.Read(p)
}

package proxy

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"
)

// uploadGrace is how long a finished response waits for the last write of its request's body.
const uploadGrace = 50 * time.Millisecond

// An http1Conn is a connection to an endpoint, which the exchange that has it reads directly.
type http1Conn struct {
	stream stream
	lease  lease
	in     *bufio.Reader
	out    *bufio.Writer
	// headBudget is what more may be read for a response's head, or negative outside one.
	headBudget int
	// beforeRead, if set, is flushed before the connection is read, since that may wait.
	beforeRead downstream
	// uploaded, if set, hears whether the goroutine that sends the request's body sent it all.
	uploaded   chan bool
	halfClosed atomic.Bool
	reused     bool
	idleSince  instant
}

func newHTTP1Conn(s stream) *http1Conn {
	c := &http1Conn{stream: s, out: bufio.NewWriter(s), headBudget: -1}
	c.in = bufio.NewReader(c)
	return c
}

// Read is what the buffer reads from.
func (c *http1Conn) Read(p []byte) (int, error) {
	if c.beforeRead != nil {
		if err := c.beforeRead.Flush(); err != nil {
			return 0, err
		}
	}
	if c.headBudget < 0 {
		return c.stream.Read(p)
	}
	if c.headBudget == 0 {
		return 0, errHeadTooLarge
	}
	n, err := c.stream.Read(p[:min(len(p), c.headBudget)])
	c.headBudget -= n
	return n, err
}

func (c *http1Conn) interrupt() { c.stream.reset() }

// callerDone leaves it to the application whether to answer a caller that may only be listening.
func (c *http1Conn) callerDone() {
	c.halfClosed.Store(true)
	go c.stream.closeWrite()
}

func (x *exchange) roundTripHTTP1(cluster *cluster, e *endpoint, out *outgoing) (*answer, error) {
	c := e.http1.take(e.proxy)
	if c == nil {
		rootRemovals := e.proxy.rootRemovals.Load()
		s, err := e.dial(x.context(), cluster.ConnectTimeout, alpnHTTP1)
		if err != nil {
			return nil, err
		}
		c = newHTTP1Conn(s)
		c.lease = newLease(s, rootRemovals)
	}
	if !x.use(c) {
		c.interrupt()
		return nil, x.abortion()
	}
	c.writeRequest(x, out)
	response, err := c.readResponse(x) //nolint:bodyclose // Close would read the rest, where release closes the connection
	if err != nil {
		c.interrupt()
		return nil, err
	}
	return &answer{Response: response, http1: c, release: func(whole bool) {
		e.active.Add(-1)
		if x.use(nil) && whole && !response.Close && c.isClean(x) {
			e.http1.put(c)
		} else {
			c.stream.socket.Close()
		}
	}}, nil
}

// writeRequest reports no error: the upstream may have answered before it closed, and reading says so.
func (c *http1Conn) writeRequest(x *exchange, out *outgoing) {
	w, length := c.out, x.request.ContentLength
	writeStrings(w, x.request.Method, " ", out.path, out.query, " HTTP/1.1\r\nHost: ", out.host, "\r\n")
	writeFields(w, out.header)
	switch {
	case x.websocket:
		w.WriteString("Connection: Upgrade\r\nUpgrade: websocket\r\n")
	case x.body != nil && isSafe(x.request.Method):
		// A server that does not read such a body would serve it as a request that nobody judged.
		w.WriteString("Connection: close\r\n")
	case x.wantsTrailers:
		w.WriteString("Connection: TE\r\nTE: trailers\r\n")
	}
	if len(x.trailerNames) > 0 {
		length = unknownLength
	}
	if x.body != nil || out.header["Content-Length"] != nil || x.request.Method == http.MethodPost || x.request.Method == http.MethodPut {
		writeFraming(w, length, x.trailerNames)
	}
	w.WriteString("\r\n")

	c.uploaded = nil
	switch {
	case x.body == nil:
		w.Flush()
	case x.body.complete() && x.body.size() <= int64(w.Size()):
		c.writeBody(x.body.open(), length == unknownLength)
	default: // the response may begin before the body has ended
		w.Flush()
		uploaded, body := make(chan bool, 1), x.body.open()
		c.uploaded = uploaded
		go func() { uploaded <- c.writeBody(body, length == unknownLength) }()
	}
}

func (c *http1Conn) writeBody(body *uploadReader, chunked bool) (whole bool) {
	buffer := bodyBuffers.Get().(*[32 << 10]byte)
	defer bodyBuffers.Put(buffer)
	for {
		n, err := body.Read(buffer[:])
		if chunked {
			_, _ = writeChunk(c.out, buffer[:n]) // Flush reports it
		} else {
			c.out.Write(buffer[:n])
		}
		ended := errors.Is(err, io.EOF)
		if ended && chunked {
			writeLastChunk(c.out, body.trailer)
		}
		if flushErr := c.out.Flush(); flushErr != nil || err != nil {
			return ended && flushErr == nil
		}
	}
}

func (c *http1Conn) readResponse(x *exchange) (*http.Response, error) {
	c.headBudget = max(x.session.binding.Load().handler.HTTP.MaxHeaderBytes, defaultMaxHeaderBytes)
	defer func() { c.headBudget = -1 }()
	if _, err := c.in.Peek(1); err != nil {
		// The upstream may have closed an idle connection just as the request left. Once is enough,
		// since the request itself may be what brings instances down.
		if c.reused && isSafe(x.request.Method) && !x.resent {
			x.resent = true
			return nil, refusedError{err}
		}
		return nil, err
	}
	for {
		response, err := http.ReadResponse(c.in, x.request)
		if err != nil {
			return nil, err
		}
		upgraded := x.websocket && httpguts.HeaderValuesContainsToken(response.Header["Upgrade"], "websocket")
		cleanHeader(response.Header)
		switch status := response.StatusCode; {
		case status < http.StatusContinue, status == http.StatusSwitchingProtocols && !upgraded:
			return nil, fmt.Errorf("unexpected status %d", status)
		case status >= http.StatusOK, status == http.StatusSwitchingProtocols:
			return response, nil
		case status != http.StatusContinue:
			x.inform(status, response.Header)
		}
	}
}

// isSafe reports whether a method has no effect, by HTTP's definition.
func isSafe(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions
}

// isClean reports whether the whole request was sent, so that another can follow it.
func (c *http1Conn) isClean(x *exchange) bool {
	c.beforeRead = nil
	switch {
	case c.halfClosed.Load():
		return false
	case x.body == nil:
		return true
	case isSafe(x.request.Method) || !x.body.complete():
		return false
	case c.uploaded == nil:
		return true
	}
	select {
	case whole := <-c.uploaded:
		return whole
	case <-time.After(uploadGrace):
		return false
	}
}

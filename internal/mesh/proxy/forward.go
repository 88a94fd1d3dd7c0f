package proxy

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"sync"
)

// outgoing is a request as the upstream gets it.
type outgoing struct {
	host, path, query string
	header            http.Header
}

// An answer is an upstream's response, whose body is still to be read.
type answer struct {
	*http.Response
	// http1 is the connection that it came on, unless that is HTTP/2.
	http1 *http1Conn
	// release frees what the answer holds. whole says that its body was read to the end.
	release func(whole bool)
}

// serve answers the request, and reports whether the answer is whole.
func (x *exchange) serve() (whole bool) {
	s := x.session
	b := s.bound()
	x.record.exchange, x.service = x, b.handler.Service
	defer s.proxy.report(b, &x.record)
	x.failure = x.carry(b)
	switch {
	case x.failure == nil:
		return true
	case x.response != nil: // it is too late to say why
		return false
	}
	return x.respond(x.failure.answer(x.request)) == nil
}

// carry finishes the exchange before a failure is told, so that the session's idle timeout ends a
// caller that does not read it.
func (x *exchange) carry(b *binding) *failure {
	defer x.finish()
	if f := x.admit(b); f != nil {
		return f
	}
	return x.forward(b.config)
}

func (x *exchange) forward(config *config) *failure {
	split, path, f := x.follow(x.path)
	if f != nil {
		return f
	}
	c, f := config.clusterOf(split)
	if f != nil {
		return f
	}
	x.service, x.cluster = c.Service, c.name
	out := x.prepare(config, split, path)
	x.startTimeouts()
	if f := c.limits.requests.tryAcquire(); f != nil {
		return f
	}
	defer c.limits.requests.release()
	if !x.usesHTTP2(c) {
		if c.limits.connections.tryAcquire() != nil {
			if f := c.limits.awaitConnection(x.context()); f != nil {
				return f
			}
		}
		defer c.limits.connections.release()
	}
	if x.wantsContinue && !x.body.complete() {
		x.inform(http.StatusContinue, nil)
	}

	a, f := x.send(c, &out)
	if f != nil {
		return f
	}
	if !x.startResponse() {
		a.release(false)
		return x.abortion()
	}
	split.response.apply(a.Header, &x.record)
	if len(x.cookies) > 0 {
		a.Header["Set-Cookie"] = append(a.Header["Set-Cookie"], x.cookies...)
	}
	if a.StatusCode == http.StatusSwitchingProtocols {
		return x.tunnel(a)
	}
	f = x.respond(a)
	a.release(f == nil)
	if f != nil {
		return cmp.Or(x.abortion(), f)
	}
	return nil
}

// usesHTTP2 is false for a WebSocket, which few servers take over HTTP/2.
func (x *exchange) usesHTTP2(c *cluster) bool { return wantsHTTP2(c.Protocol) && !x.websocket }

// prepare applies the route to a copy of the request.
func (x *exchange) prepare(config *config, split *split, path string) outgoing {
	out := outgoing{
		host:   cmp.Or(x.route.HostRewrite, x.request.Host, x.service),
		path:   path,
		query:  x.query,
		header: x.request.Header,
	}
	if len(split.request) == 0 && len(config.providers) == 0 {
		return out
	}
	out.header = out.header.Clone()
	x.forwardTokens(config, &out)
	split.request.apply(out.header, &x.record)
	if host := out.header["Host"]; len(host) > 0 {
		out.host = host[len(host)-1]
		delete(out.header, "Host")
	}
	return out
}

var bodyBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// respond sends a response to the caller. What has come is flushed before each wait for more, so
// a stream is not delayed, and a small response takes one write.
func (x *exchange) respond(a *answer) *failure {
	x.response = a.Response
	x.client.begin(x, a.Response)
	if a.Body != http.NoBody && x.request.Method != http.MethodHead {
		if f := x.copyBody(a); f != nil {
			return f
		}
	}
	cleanHeader(a.Trailer)
	if err := x.client.end(a.Trailer); err != nil {
		return newFailure(causeCancelled, "the caller left: %v", err)
	}
	return nil
}

func (x *exchange) copyBody(a *answer) *failure {
	buffer := bodyBuffers.Get().(*[32 << 10]byte)
	defer bodyBuffers.Put(buffer)
	if a.http1 != nil {
		a.http1.beforeRead = x.client
	}
	// HTTP/2 does not say whether a read will wait.
	flushAlways := a.ProtoMajor == 2 && a.ContentLength != 0
	for {
		if flushAlways && x.sent != a.ContentLength {
			_ = x.client.Flush() // the next write reports a failure
		}
		n, err := a.Body.Read(buffer[:])
		if n > 0 {
			x.sent += int64(n)
			if _, err := x.client.Write(buffer[:n]); err != nil {
				return newFailure(causeCancelled, "the caller left: %v", err)
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return newFailure(causeReset, "%s broke off its response: %v", x.service, err)
		}
		x.activity.touch()
	}
}

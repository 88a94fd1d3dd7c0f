package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"muster/internal/mesh/plan"
)

// A session is one connection that the proxy accepted.
type session struct {
	proxy  *Proxy
	socket socketName
	role   plan.Role
	// ctx ends, with the cause, when the session is aborted.
	ctx    context.Context
	cancel context.CancelCauseFunc
	conn   stream

	// These are fixed before the session has a binding.
	source, destination netip.AddrPort
	redirected          bool
	serverName          string
	caller              *caller // nil without mutual TLS
	lease               lease
	isHTTP              bool

	binding  atomic.Pointer[binding]
	activity activity
	alarm    alarm
	// admitted is set before a caller is first judged. Until then, a denial is left for that
	// judgement to report.
	admitted atomic.Bool
	draining atomic.Bool

	mu        sync.Mutex
	exchanges []*exchange // the requests in flight
	idle      *time.Timer
	// goAway, if set, asks an HTTP/2 caller to finish, in place of closing its connection.
	goAway func()
}

// serve runs a connection to its end. It is the open'th on its listener.
func (p *Proxy) serve(a *acceptor, conn net.Conn, open int) {
	s := &session{proxy: p, socket: a.name, role: a.role, conn: plainStream(conn)}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	s.source, s.destination = addressOf(conn.RemoteAddr()), addressOf(conn.LocalAddr())
	defer s.end()
	if !p.track(s) {
		return
	}
	began := now()
	b, err := s.start(open)
	if err != nil {
		s.refuse(began, err)
		return
	}
	s.review() // the plan may have changed during the handshake
	s.activity.touch()
	s.checkIdle()

	gauge := p.metrics.connectionOpened(s.pair(b, b.handler.Service))
	defer gauge.Dec()
	if s.isHTTP {
		s.serveHTTP()
	} else {
		s.serveTCP(began)
	}
}

// errHungUp is a caller that left before a handshake was through, as a TCP health check does.
var errHungUp = errors.New("the caller closed the connection")

// start chooses the session's handler, and ends TLS if that says so.
func (s *session) start(open int) (*binding, error) {
	rootRemovals := s.proxy.rootRemovals.Load()
	c := s.proxy.config.Load()
	l := c.listeners[s.socket]
	if l == nil {
		return nil, errHungUp
	}
	if l.MaxConnections > 0 && open > l.MaxConnections {
		return nil, fmt.Errorf("the listener has its limit of %d connections", l.MaxConnections)
	}
	socket := s.conn.socket
	if l.Transparent {
		if original, known := originalDestination(socket); known && original != s.destination {
			s.destination, s.redirected = original, true
		}
	}
	peeked := false
	h := l.handlerFor(s.source, s.destination, func() string {
		if !peeked {
			peeked = true
			defer s.proxy.strangers.enter(socket, defaultHandshakeTimeout)()
			s.serverName = peekServerName(socket)
		}
		return s.serverName
	})
	switch {
	case h == nil && peeked && len(socket.unread) == 0:
		return nil, errHungUp
	case h == nil:
		return nil, fmt.Errorf("nothing is served for the address %s and the server name %q", s.destination, s.serverName)
	case h.TLS != nil:
		defer s.proxy.strangers.enter(socket, cmp.Or(h.HandshakeTimeout, defaultHandshakeTimeout))()
		secure, err := s.acceptTLS(c, h)
		switch {
		case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET), s.ctx.Err() != nil:
			return nil, errHungUp
		case errors.Is(err, net.ErrClosed):
			return nil, fmt.Errorf("its TLS handshake was the slowest of over %d at once", maxWaiting)
		case err != nil:
			return nil, fmt.Errorf("TLS handshake: %w", err)
		}
		s.conn.Conn = secure
		s.lease = newLease(s.conn, rootRemovals)
	}
	s.isHTTP = h.Protocol.IsHTTP()
	b := &binding{config: c, listener: l, handler: h, policy: c.policies[h.Policy]}
	s.binding.Store(b)
	return b, nil
}

// refuse records a connection that no handler took.
func (s *session) refuse(began instant, err error) {
	if errors.Is(err, errHungUp) {
		return
	}
	s.proxy.warn("Refused a connection", "listener", s.socket.address, "from", s.source, "error", err)
	s.proxy.metrics.refused.WithLabelValues(string(s.role)).Inc()
	if log := s.proxy.config.Load().accessLog; log != nil && !log.spec.DisableListenerLogs {
		log.write(&record{session: s, began: began, failure: newFailure(causeRefused, "%v", err)})
	}
}

func (s *session) end() {
	// As in net/http, a fault on one connection must not take the others with it.
	if fault := recover(); fault != nil {
		s.proxy.log.Error("Internal error on a connection", "error", fault, "stack", string(debug.Stack()))
		s.abort(errors.New("internal error"))
	}
	s.conn.Close()
	s.cancel(net.ErrClosed)
	s.alarm.stop()
	s.mu.Lock()
	if s.idle != nil {
		s.idle.Stop()
	}
	s.mu.Unlock()
	s.proxy.forget(s)
}

// abort ends the session and its requests at once. Any goroutine may call it.
func (s *session) abort(cause error) {
	s.cancel(cause)
	for _, x := range s.inFlight() {
		x.abort(asFailure(cause, causeCancelled))
	}
	stream{socket: s.conn.socket}.reset()
}

func (s *session) inFlight() []*exchange {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.exchanges)
}

func (s *session) add(x *exchange) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.exchanges = append(s.exchanges, x)
}

func (s *session) remove(x *exchange) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if at := slices.Index(s.exchanges, x); at >= 0 {
		s.exchanges = slices.Delete(s.exchanges, at, at+1)
	}
}

package proxy

import (
	"cmp"
	"slices"
	"time"
)

// How long silence may last where the plan does not say. Without a bound, a peer that has stopped
// reading or writing would hold its buffers for ever.
const (
	defaultTCPIdleTimeout  = time.Hour // and a WebSocket's
	defaultHTTPIdleTimeout = 5 * time.Minute
)

// drainGrace is how long a draining HTTP/1 connection may be idle. A busy one is told to close in
// its next response, which cannot cross a request on the wire as a bare close can.
const drainGrace = time.Second

// maxIdleCallers bounds the callers' HTTP connections that have no request in flight.
const maxIdleCallers = 8192

// idleTimeout is that of the handler's connections.
func (h *handler) idleTimeout() time.Duration {
	if h.Protocol.IsHTTP() {
		return cmp.Or(h.IdleTimeout, defaultHTTPIdleTimeout)
	}
	if route := h.hosts.only(); route != nil && route.IdleTimeout > 0 {
		return route.IdleTimeout
	}
	return cmp.Or(h.IdleTimeout, defaultTCPIdleTimeout)
}

func (x *exchange) idleTimeout() time.Duration {
	if x.websocket {
		return cmp.Or(x.route.IdleTimeout, defaultTCPIdleTimeout)
	}
	return cmp.Or(x.route.IdleTimeout, defaultHTTPIdleTimeout)
}

// drain asks an HTTP caller to leave after the requests that it has begun.
func (s *session) drain() {
	if !s.draining.Swap(true) && s.binding.Load() != nil {
		s.checkIdle()
	}
}

// shedIdle drains all but the most recently used of the HTTP connections that have no request in
// flight. A silent TCP connection stays, since its application may not be able to open another.
func (p *Proxy) shedIdle(keep int) {
	sessions := p.openSessions()
	if len(sessions) <= keep {
		return
	}
	type idler struct {
		session *session
		since   int64
	}
	var idle []idler
	for _, s := range sessions {
		if s.binding.Load() != nil && s.isHTTP && len(s.inFlight()) == 0 {
			idle = append(idle, idler{s, s.activity.last.Load()})
		}
	}
	slices.SortFunc(idle, func(a, b idler) int { return cmp.Compare(a.since, b.since) })
	for _, each := range idle[:max(0, len(idle)-keep)] {
		each.session.drain()
	}
}

// checkIdle closes the session if it has been quiet for too long, and otherwise looks again later.
// One lazy timer is cheaper than a deadline for every read.
func (s *session) checkIdle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return
	}
	limit := s.binding.Load().handler.idleTimeout()
	switch draining := s.draining.Load(); {
	case draining && s.goAway != nil:
		s.goAway()
	case draining && s.isHTTP:
		limit = drainGrace
	}
	left := limit - s.activity.quiet()
	if len(s.exchanges) > 0 { // those have timeouts of their own
		left = limit
	}
	if left <= 0 && s.goAway != nil && !s.draining.Swap(true) {
		s.goAway()
		left = drainGrace
	}
	switch {
	case left <= 0:
		s.cancel(newFailure(causeIdle, "the connection carried nothing for %s", limit))
		s.conn.socket.Close()
	case s.idle == nil:
		s.idle = time.AfterFunc(left, s.checkIdle)
	default:
		s.idle.Reset(left)
	}
}

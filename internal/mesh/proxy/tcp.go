package proxy

import (
	"context"
	"errors"
	"io"
	"sync"
)

// serveTCP joins the session to an endpoint of its one route.
func (s *session) serveTCP(began instant) {
	r := record{session: s, began: began}
	b := s.bound()
	r.service = b.handler.Service
	if r.failure = s.relayTCP(b, &r); r.failure != nil {
		s.conn.reset()
	}
	s.proxy.report(s.bound(), &r)
}

func (s *session) relayTCP(b *binding, r *record) *failure {
	if denial := s.denial(b); denial != nil {
		return denial
	}
	s.admitted.Store(true)
	if s.bound() != b {
		s.review()
	}
	route := b.handler.hosts.only()
	if route == nil {
		return newFailure(causeNoRoute, "the listener has no route")
	}
	c, f := b.config.clusterOf(route.chooseSplit())
	if f != nil {
		return f
	}
	r.service, r.cluster = c.Service, c.name
	if f := c.limits.connections.tryAcquire(); f != nil {
		return f
	}
	defer c.limits.connections.release()

	upstream, f := s.connect(c, r)
	if f != nil {
		return f
	}
	defer upstream.Close()
	r.endpoint.active.Add(1)
	defer r.endpoint.active.Add(-1)
	defer context.AfterFunc(s.ctx, upstream.reset)()

	counters := s.proxy.metrics.of(s.pair(b, r.service))
	r.received, r.sent = splice(s.conn, upstream, &s.activity, counters)
	if cause, aborted := errors.AsType[*failure](context.Cause(s.ctx)); aborted {
		return cause
	}
	return nil
}

// connect tries the cluster's endpoints until one answers.
func (s *session) connect(c *cluster, r *record) (stream, *failure) {
	choice := choice{session: s}
	choice.hashSourceIP(c)
	var last *failure
	for range maxConnectAttempts {
		e, f := c.choose(&choice)
		if last != nil && (f != nil || choice.hasTried(e) || c.Passthrough) {
			break
		}
		if f != nil {
			return stream{}, f
		}
		r.endpoint = e
		upstream, err := e.dial(s.ctx, c.ConnectTimeout, "")
		if err == nil {
			c.succeeded(e)
			return upstream, nil
		}
		if s.ctx.Err() != nil {
			return stream{}, asFailure(context.Cause(s.ctx), causeCancelled)
		}
		c.unreachable(e)
		choice.tried = append(choice.tried, e)
		last = newFailure(causeConnect, "%s: %v", c.Service, err)
	}
	return stream{}, last
}

// splice copies both ways until both have ended, and returns how much the caller sent and got.
func splice(caller, upstream stream, a *activity, counters *pairMetrics) (received, sent int64) {
	var other sync.WaitGroup
	other.Go(func() {
		sent = pump(caller, upstream, func(n int) {
			a.touch()
			counters.sent.Add(float64(n))
		})
	})
	received = pump(upstream, caller, func(n int) {
		a.touch()
		counters.received.Add(float64(n))
	})
	other.Wait()
	return received, sent
}

// waitingBytes is the buffer that a connection waits with. It borrows a large one only while
// more than that has arrived, so an idle connection holds little memory.
const waitingBytes = 2 << 10

var bulkBuffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// pump copies one direction, and passes on how it ended: with a half-close, or with a reset.
func pump(dst, src stream, moved func(int)) (total int64) {
	var writeErr error
	write := func(p []byte) {
		if len(p) > 0 {
			_, writeErr = dst.Write(p)
			total += int64(len(p))
			moved(len(p))
		}
	}
	small := make([]byte, waitingBytes)
	for {
		n, err := src.Read(small)
		if n < len(small) || err != nil {
			write(small[:n])
		} else {
			large := bulkBuffers.Get().(*[64 << 10]byte)
			start := copy(large[:], small)
			for more := true; more; start = 0 {
				n, err = src.readReady(large[start:])
				write(large[:start+n])
				more = start+n == len(large) && err == nil && writeErr == nil
			}
			bulkBuffers.Put(large)
		}
		switch {
		case writeErr != nil:
			// dst may still have an answer on its way. The other direction delivers it, and ends.
			return total
		case errors.Is(err, io.EOF):
			dst.closeWrite()
			return total
		case err != nil:
			dst.reset()
			return total
		}
	}
}

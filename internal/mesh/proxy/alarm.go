package proxy

import (
	"sync"
	"time"
)

// watchDelay is how long an exchange runs before its caller is watched. Most are over by then,
// and so need no second goroutine.
const watchDelay = 200 * time.Millisecond

// An alarm is one timer for all of a session's exchanges. It is left set when they end, since
// setting a timer for each request wakes a thread for each.
type alarm struct {
	mu    sync.Mutex
	timer *time.Timer
	due   instant // zero if it is not set
}

// checkBy has the session's exchanges checked no later than the instant.
func (s *session) checkBy(due instant) {
	a := &s.alarm
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.due != 0 && a.due <= due {
		return
	}
	a.due = due
	if a.timer == nil {
		a.timer = time.AfterFunc(due-now(), s.checkExchanges)
	} else {
		a.timer.Reset(due - now())
	}
}

func (s *session) checkExchanges() {
	s.alarm.mu.Lock()
	s.alarm.due = 0
	s.alarm.mu.Unlock()
	for _, x := range s.inFlight() {
		x.checkTime()
	}
}

func (a *alarm) stop() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.timer != nil {
		a.timer.Stop()
	}
}

// startTimeouts is called once the exchange has its route.
func (x *exchange) startTimeouts() {
	first := min(watchDelay, x.idleTimeout())
	if x.route.Timeout > 0 {
		first = min(first, x.route.Timeout)
	}
	x.activity.touchAt(x.began)
	x.mu.Lock()
	x.timed = true
	x.mu.Unlock()
	x.session.checkBy(x.began + first)
}

// checkTime aborts the exchange if its time is up, and otherwise has it checked again.
func (x *exchange) checkTime() {
	x.mu.Lock()
	timed, upgraded := x.timed, x.websocket && x.responding
	x.mu.Unlock()
	if !timed {
		return
	}
	at := now()
	next := x.idleTimeout() - x.activity.quiet()
	if next <= 0 {
		x.abort(newFailure(causeIdle, "the request carried nothing for %s", x.idleTimeout()))
		return
	}
	// A WebSocket is a connection, and only silence ends it.
	if limit := x.route.Timeout; limit > 0 && !upgraded {
		if next = min(next, x.began+limit-at); next <= 0 {
			x.abort(newFailure(causeTimeout, "the request took over %s", limit))
			return
		}
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	switch {
	case x.finished:
		return
	case x.watching || x.websocket:
	case at < x.began+watchDelay:
		next = min(next, x.began+watchDelay-at)
	case x.body.complete():
		x.watching = true
		x.client.watch(x)
	default: // reading the body shows if the caller leaves
		next = min(next, time.Second)
	}
	x.session.checkBy(at + next)
}

package proxy

import (
	"context"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"

	"muster/internal/mesh/plan"
)

// An exchange is one request and its response, in whichever versions of HTTP they travel.
type exchange struct {
	record
	client  downstream
	request *http.Request
	body    *upload // nil if there is none
	// trailerNames are those that the request announced.
	trailerNames []string
	// path is normalised. query is as it was sent, with its question mark.
	path, query string
	parameters  url.Values
	// What the caller's hop-by-hop headers asked for.
	websocket, wantsTrailers, wantsContinue bool

	route *route
	// guards are the tokens that an API gateway requires.
	guards   []plan.JWTRequirement
	activity activity
	tokens   tokens
	cookies  []string // for the response to set
	// resent is set once a safe request has been sent again after a pooled connection broke.
	resent bool
	// callerLeft is set once the caller has closed its half of the connection, or all of it.
	callerLeft atomic.Bool

	mu sync.Mutex
	// aborted says why the exchange was ended from outside.
	aborted    *failure
	upstream   interrupter
	cancel     context.CancelCauseFunc
	ctx        context.Context
	timed      bool // its timeouts apply
	responding bool
	watching   bool
	finished   bool
}

// downstream is the caller's side of an exchange.
type downstream interface {
	// inform sends a 1xx response.
	inform(status int, header http.Header)
	// begin sends a response's head. With a ContentLength of 0, that may be all of it.
	begin(x *exchange, response *http.Response)
	Write(p []byte) (int, error)
	Flush() error
	// end completes the response.
	end(trailer http.Header) error
	// interrupt cuts the response short, visibly. Any goroutine may call it.
	interrupt()
	// watch has x told if the caller leaves while nothing is being read from it.
	watch(x *exchange)
}

// An interrupter is the upstream's side of an exchange, as other goroutines may touch it.
type interrupter interface {
	interrupt()
	// callerDone passes on that the caller has closed at least its half of the connection.
	callerDone()
}

// abort ends the exchange. Any goroutine may call it.
func (x *exchange) abort(f *failure) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.finished || x.aborted != nil {
		return
	}
	x.aborted = f
	if x.cancel != nil {
		x.cancel(f)
	}
	if x.upstream != nil {
		x.upstream.interrupt()
	}
	if x.responding {
		x.client.interrupt()
	}
}

// abortion returns why the exchange was aborted, or nil.
func (x *exchange) abortion() *failure {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.aborted
}

// context ends with the exchange. It is made on demand, since a pooled connection needs none.
func (x *exchange) context() context.Context {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.ctx == nil {
		x.ctx, x.cancel = context.WithCancelCause(context.Background())
		if x.aborted != nil {
			x.cancel(x.aborted)
		}
	}
	return x.ctx
}

// use says what an abort must interrupt from now on, and reports whether none has come yet.
func (x *exchange) use(upstream interrupter) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.upstream = upstream
	return x.aborted == nil
}

// startResponse reports false if the exchange was aborted first.
func (x *exchange) startResponse() bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.responding = x.aborted == nil
	return x.responding
}

// inform sends a 1xx response, which HTTP/1.0 does not have.
func (x *exchange) inform(status int, header http.Header) {
	if !x.request.ProtoAtLeast(1, 1) || !x.startResponse() {
		return
	}
	x.client.inform(status, header)
	x.mu.Lock()
	defer x.mu.Unlock()
	x.responding = false
}

func (x *exchange) callerDone() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.callerLeft.Store(true)
	if x.upstream != nil && !x.finished {
		x.upstream.callerDone()
	}
}

// finish releases all that the exchange holds. After it, nothing touches the caller's connection.
func (x *exchange) finish() {
	x.mu.Lock()
	x.finished = true
	if x.cancel != nil {
		x.cancel(context.Canceled)
	}
	x.mu.Unlock()
	x.body.stop()
	x.session.activity.touch()
	x.session.remove(x)
}

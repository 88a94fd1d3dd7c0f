package proxy

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/mesh/plan"
)

// The pause before a route's retry is random, up to a bound that doubles from the first of these.
const (
	firstBackoff = 25 * time.Millisecond
	maxBackoff   = 250 * time.Millisecond
)

// A refusedError says that a request was sent but had no effect, so that it may be sent again.
type refusedError struct{ err error }

func (e refusedError) Error() string { return e.err.Error() }

// send gets the request answered. A request that cannot have had an effect goes on to another
// endpoint by itself. Any other is sent again only as the route says.
func (x *exchange) send(c *cluster, out *outgoing) (*answer, *failure) {
	ch := choice{session: x.session}
	ch.hashRequest(c, x)
	if x.route.Retry.Count > 0 || x.usesHTTP2(c) {
		x.body.keep()
	}
	defer x.body.discardKept()
	for retries := 0; ; retries++ {
		a, f := x.sendOnce(c, &ch, out)
		again := retries < x.route.Retry.Count && shouldRetry(&x.route.Retry, a, f)
		if !again || x.abortion() != nil || !x.body.rewind() {
			return a, f
		}
		if a != nil {
			a.release(false)
		}
		backoff := min(firstBackoff<<min(retries, 8), maxBackoff)
		if !pace.Sleep(x.context(), rand.N(backoff)) {
			return nil, x.abortion()
		}
	}
}

// sendOnce has the request take effect at most once.
func (x *exchange) sendOnce(c *cluster, ch *choice, out *outgoing) (*answer, *failure) {
	var last *failure
	for range maxConnectAttempts {
		e, f := c.choose(ch)
		if f != nil {
			return nil, f
		}
		if last != nil && last.cause == causeConnect && (ch.hasTried(e) || c.Passthrough) {
			break
		}
		x.endpoint = e
		a, err := x.roundTrip(c, e, out)
		if err == nil {
			if x.route.Retry.Count > 0 {
				ch.tried = append(ch.tried, e)
			}
			return a, nil
		}
		ch.tried = append(ch.tried, e)
		if f := x.abortion(); f != nil {
			if f.cause == causeTimeout {
				c.failed(e)
			}
			return nil, f
		}
		if x.callerLeft.Load() { // the upstream heard of it, and is not to blame
			return nil, newFailure(causeCancelled, "the caller left")
		}
		if f, ok := errors.AsType[*failure](err); ok && f.cause == causeOverflow {
			return nil, f
		}
		_, unreachable := errors.AsType[connectError](err)
		_, refused := errors.AsType[refusedError](err)
		last = newFailure(causeReset, "%s at %s gave no response: %v", c.Service, e.address, err)
		switch {
		case unreachable:
			c.unreachable(e)
			last = newFailure(causeConnect, "%s: %v", c.Service, err)
		case !refused:
			c.failed(e)
			return nil, last
		}
		if !x.body.rewind() {
			break
		}
	}
	return nil, last
}

func (x *exchange) roundTrip(c *cluster, e *endpoint, out *outgoing) (a *answer, err error) {
	e.active.Add(1)
	if x.usesHTTP2(c) {
		a, err = x.roundTripHTTP2(c, e, out)
	} else {
		a, err = x.roundTripHTTP1(c, e, out)
	}
	switch {
	case err != nil:
		e.active.Add(-1)
	case a.StatusCode >= http.StatusInternalServerError:
		c.failed(e)
	default:
		c.succeeded(e)
	}
	return a, err
}

// grpcConditions has the status that each of a route's conditions for gRPC stands for.
var grpcConditions = map[string]int{
	"cancelled":          grpcCancelled,
	"deadline-exceeded":  grpcDeadlineExceeded,
	"resource-exhausted": grpcResourceExhausted,
	"internal":           grpcInternal,
	"unavailable":        grpcUnavailable,
}

// shouldRetry is given either an answer or a failure.
func shouldRetry(retry *plan.Retry, a *answer, f *failure) bool {
	if a != nil && slices.Contains(retry.StatusCodes, a.StatusCode) {
		return true
	}
	return slices.ContainsFunc(retry.On, func(condition string) bool {
		if a != nil {
			return answerMeets(condition, a)
		}
		switch condition {
		case "5xx", "gateway-error", "reset":
			return f.cause == causeConnect || f.cause == causeReset
		case "connect-failure":
			return f.cause == causeConnect
		}
		return false
	})
}

func answerMeets(condition string, a *answer) bool {
	switch condition {
	case "5xx":
		return a.StatusCode >= http.StatusInternalServerError
	case "gateway-error":
		return a.StatusCode >= http.StatusBadGateway && a.StatusCode <= http.StatusGatewayTimeout
	case "retriable-4xx":
		return a.StatusCode == http.StatusConflict
	case "envoy-ratelimited":
		return a.Header.Get("X-Envoy-Ratelimited") != ""
	}
	status, known := grpcConditions[condition]
	return known && a.Header.Get("Grpc-Status") == strconv.Itoa(status)
}

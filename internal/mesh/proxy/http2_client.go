package proxy

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http2"
)

// cancelStream is the upstream's side of an HTTP/2 exchange.
type cancelStream context.CancelFunc

func (cancel cancelStream) interrupt()  { cancel() }
func (cancel cancelStream) callerDone() { cancel() }

// roundTripHTTP2 does without net/http's Transport, which sends a request again after some resets
// that do not rule out an effect.
func (x *exchange) roundTripHTTP2(c *cluster, e *endpoint, out *outgoing) (*answer, error) {
	conn, err := e.http2.reserve(x.context(), c, e)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(x.context())
	x.use(cancelStream(cancel))
	response, err := conn.RoundTrip(x.http2Request(ctx, out)) //nolint:bodyclose // release closes it
	if err != nil {
		cancel()
		if wasNotProcessed(err) {
			return nil, refusedError{err}
		}
		return nil, err
	}
	if status := response.StatusCode; status < http.StatusOK || status > 999 { // net/http takes any number
		cancel()
		response.Body.Close()
		return nil, fmt.Errorf("unexpected status %d", status)
	}
	cleanHeader(response.Header)
	body := response.Body
	if response.StatusCode == http.StatusNoContent || response.StatusCode == http.StatusNotModified {
		response.Body = http.NoBody
	}
	return &answer{Response: response, release: func(whole bool) {
		e.active.Add(-1)
		if !whole || !x.body.complete() {
			cancel()
		}
		body.Close()
		cancel()
	}}, nil
}

func (x *exchange) http2Request(ctx context.Context, out *outgoing) *http.Request {
	header := out.header.Clone()
	if header["User-Agent"] == nil {
		header["User-Agent"] = []string{""} // or net/http would add its own
	}
	if x.wantsTrailers {
		header["Te"] = []string{"trailers"}
	}
	// Opaque keeps the path exactly as it was judged, where Path would be escaped anew.
	target := &url.URL{Scheme: "http", Host: out.host, Opaque: out.path + out.query}
	if strings.HasPrefix(out.path, "//") {
		target.Opaque = "//" + out.host + target.Opaque
	}
	request := &http.Request{Method: x.request.Method, URL: target, Host: out.host, Header: header}
	if x.body != nil {
		request.Trailer = http.Header{}
		for _, name := range x.trailerNames {
			request.Trailer[name] = nil
		}
		body := x.body.open()
		body.trailerTo = request.Trailer
		request.Body, request.ContentLength = body, x.request.ContentLength
	}
	return request.WithContext(ctx)
}

// wasNotProcessed reports whether HTTP/2 promises that the upstream did nothing with the request.
// net/http does not export its errors for a connection that is going away.
func wasNotProcessed(err error) bool {
	var reset http2.StreamError
	if errors.As(err, &reset) {
		return reset.Code == http2.ErrCodeRefusedStream
	}
	text := err.Error()
	return strings.Contains(text, "graceful shutdown GOAWAY") || strings.Contains(text, "client conn not usable")
}

package proxy

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// errorHeader names the cause in every error that the proxy itself returns.
const errorHeader = "X-Muster-Error"

// A cause is one kind of failure, as each of those who hear of it knows it.
type cause struct {
	name   string // in the error header and the metrics
	status int
	grpc   int
	flag   string // in the access log, as Envoy spells it
}

// gRPC's status codes.
const (
	grpcCancelled         = 1
	grpcDeadlineExceeded  = 4
	grpcPermissionDenied  = 7
	grpcResourceExhausted = 8
	grpcUnimplemented     = 12
	grpcInternal          = 13
	grpcUnavailable       = 14
	grpcUnauthenticated   = 16
)

var (
	causeBadRequest = cause{"bad-request", http.StatusBadRequest, grpcInternal, "DPE"}
	causeLargeHead  = cause{"headers-too-large", http.StatusRequestHeaderFieldsTooLarge, grpcInternal, "DPE"}
	causeRedirect   = cause{"escaped-slash", http.StatusTemporaryRedirect, grpcInternal, "-"}
	causeJWT        = cause{"jwt-required", http.StatusUnauthorized, grpcUnauthenticated, "UAEX"}
	causeDenied     = cause{"denied", http.StatusForbidden, grpcPermissionDenied, "UAEX"}
	causeNoRoute    = cause{"no-route", http.StatusNotFound, grpcUnimplemented, "NR"}
	causeNoEndpoint = cause{"no-healthy-instance", http.StatusServiceUnavailable, grpcUnavailable, "UH"}
	causeConnect    = cause{"connect-failed", http.StatusServiceUnavailable, grpcUnavailable, "UF"}
	causeOverflow   = cause{"limit-reached", http.StatusServiceUnavailable, grpcUnavailable, "UO"}
	causeReset      = cause{"upstream-reset", http.StatusServiceUnavailable, grpcUnavailable, "UC"}
	causeTimeout    = cause{"timeout", http.StatusGatewayTimeout, grpcDeadlineExceeded, "UT"}
	causeIdle       = cause{"idle-timeout", http.StatusGatewayTimeout, grpcDeadlineExceeded, "SI"}
	causeCancelled  = cause{"cancelled", http.StatusServiceUnavailable, grpcCancelled, "DC"}
	causeRefused    = cause{"refused", 0, 0, "NR"} // before any request
)

// A failure is why the proxy did not carry a connection or a request to its end.
type failure struct {
	cause  cause
	detail string
	// location is where causeRedirect sends the caller.
	location string
}

// maxDetailBytes bounds a failure's text, which may quote a request.
const maxDetailBytes = 400

func newFailure(c cause, format string, args ...any) *failure {
	detail := fmt.Sprintf(format, args...)
	return &failure{cause: c, detail: printable(detail[:min(len(detail), maxDetailBytes)])}
}

// printable makes a caller's text safe for a header or a line of a log.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, text)
}

// asFailure returns the failure in err, or makes one with the given cause.
func asFailure(err error, otherwise cause) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	return newFailure(otherwise, "%v", err)
}

func (f *failure) Error() string { return f.cause.name + ": " + f.detail }

// answer tells an HTTP caller of the failure. A gRPC caller gets a status that it can read.
func (f *failure) answer(request *http.Request) *answer {
	header := http.Header{errorHeader: {f.Error()}}
	if request.ProtoMajor == 2 && strings.HasPrefix(request.Header.Get("Content-Type"), "application/grpc") {
		header.Set("Content-Type", "application/grpc")
		header.Set("Grpc-Status", strconv.Itoa(f.cause.grpc))
		header.Set("Grpc-Message", url.PathEscape(f.Error()))
		return &answer{Response: &http.Response{StatusCode: http.StatusOK, Header: header, Body: http.NoBody}}
	}
	switch f.cause {
	case causeJWT:
		header.Set("WWW-Authenticate", "Bearer")
	case causeRedirect:
		header.Set("Location", f.location)
	}
	text := f.Error() + "\n"
	header.Set("Content-Type", "text/plain; charset=utf-8")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Length", strconv.Itoa(len(text)))
	return &answer{Response: &http.Response{
		StatusCode:    f.cause.status,
		Header:        header,
		ContentLength: int64(len(text)),
		Body:          io.NopCloser(strings.NewReader(text)),
	}}
}

package watch

import (
	"bytes"
	"io"
	"net/http"
)

// inProcess takes requests straight to a handler, so that an agent's watches need
// no open port and no client certificate.
type inProcess struct{ handler http.Handler }

func (t inProcess) RoundTrip(request *http.Request) (*http.Response, error) {
	reply := &reply{header: http.Header{}, status: http.StatusOK}
	t.handler.ServeHTTP(reply, request)
	return &http.Response{StatusCode: reply.status, Header: reply.header, Body: io.NopCloser(reply), Request: request}, nil
}

type reply struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *reply) Header() http.Header    { return r.header }
func (r *reply) WriteHeader(status int) { r.status = status }

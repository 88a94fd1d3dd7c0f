//go:build browser

package browser

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/test/harness"
)

// A badLink stands between a browser and an agent, and can mistreat writes.
type badLink struct {
	URL   string
	fault atomic.Pointer[writeFault]
}

// A writeFault handles a write. Each call of deliver sends it to the agent.
type writeFault func(w http.ResponseWriter, deliver func(http.ResponseWriter))

func newBadLink(t *testing.T, agent *harness.Agent) *badLink {
	target, err := url.Parse(agent.URL())
	require.NoError(t, err)
	proxy, link := httputil.NewSingleHostReverseProxy(target), &badLink{}
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fault := link.fault.Load()
		if fault == nil || r.Method != http.MethodPut || r.URL.Path == "/v1/acl/check" {
			proxy.ServeHTTP(w, r)
			return
		}
		body, _ := io.ReadAll(r.Body)
		(*fault)(w, func(w http.ResponseWriter) {
			again := r.Clone(context.Background())
			again.Body = io.NopCloser(bytes.NewReader(body))
			proxy.ServeHTTP(w, again)
		})
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	link.URL = server.URL
	return link
}

func (l *badLink) mend() { l.fault.Store(nil) }

func (l *badLink) set(fault writeFault) { l.fault.Store(&fault) }

// hold keeps writes waiting until release is called, and counts them.
func (l *badLink) hold(t *testing.T) (writes *atomic.Int32, release func()) {
	ctx, release := context.WithCancel(t.Context())
	writes = new(atomic.Int32)
	l.set(func(w http.ResponseWriter, deliver func(http.ResponseWriter)) {
		writes.Add(1)
		<-ctx.Done()
		deliver(w)
	})
	return writes, release
}

// loseReplies lets writes through, and breaks the connection in place of each reply.
func (l *badLink) loseReplies() {
	l.set(func(_ http.ResponseWriter, deliver func(http.ResponseWriter)) {
		deliver(httptest.NewRecorder())
		panic(http.ErrAbortHandler)
	})
}

// delay breaks the connection of each write. The function that it returns delivers the
// last one after all, and gives the agent's status.
func (l *badLink) delay() (deliverLate func() int) {
	var last atomic.Pointer[func(http.ResponseWriter)]
	l.set(func(_ http.ResponseWriter, deliver func(http.ResponseWriter)) {
		last.Store(&deliver)
		panic(http.ErrAbortHandler)
	})
	return func() int {
		reply := httptest.NewRecorder()
		(*last.Load())(reply)
		return reply.Code
	}
}

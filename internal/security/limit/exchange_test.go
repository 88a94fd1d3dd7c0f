package limit

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"muster/internal/model"
	"muster/internal/rpc/budget"
)

// pipes is a listener whose connections buffer nothing, and work under synctest.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error   { close(p); return nil }
func (p pipes) Addr() net.Addr { return &net.UnixAddr{} }

func servePipes(t *testing.T, limits *HTTP, handler http.HandlerFunc) pipes {
	listener, server := make(pipes), &http.Server{Handler: limits.Wrap(handler)}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		server.Close()
		time.Sleep(2 * time.Hour) // for whatever is left to end
	})
	return listener
}

// send starts a request, and reads nothing.
func (p pipes) send(line string, rest ...string) net.Conn {
	ours, theirs := net.Pipe()
	p <- theirs
	go func() { _, _ = io.WriteString(ours, line+" HTTP/1.1\r\nHost: muster\r\n"+strings.Join(rest, "")) }()
	synctest.Wait()
	return ours
}

func (p pipes) put(size int) net.Conn {
	return p.send("PUT /", fmt.Sprintf("Content-Length: %d\r\n\r\n", size), strings.Repeat("v", size))
}

// outcome is a response's status and the length of its body, or "dropped".
func outcome(conn net.Conn) string {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return "dropped"
	}
	defer response.Body.Close()
	size, err := io.Copy(io.Discard, response.Body)
	if err != nil {
		return "dropped"
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Sprint(response.StatusCode)
	}
	return fmt.Sprint("200 with ", size)
}

func expectOutcome(t *testing.T, what string, conn net.Conn, want string) {
	t.Helper()
	if got := outcome(conn); got != want {
		t.Errorf("%s: %s, want %s", what, got, want)
	}
}

func TestTimeoutsFollowProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := servePipes(t, NewHTTP(time.Second, time.Second), func(w http.ResponseWriter, r *http.Request) {
			if _, err := io.Copy(io.Discard, r.Body); err != nil {
				w.WriteHeader(http.StatusBadRequest)
				return
			}
			if r.URL.Path == "/block" {
				select {
				case <-time.After(time.Hour):
				case <-r.Context().Done():
					return
				}
			}
			_, _ = w.Write(make([]byte, 4*budget.Piece))
		})
		whole := fmt.Sprint("200 with ", 4*budget.Piece)
		expectOutcome(t, "a blocking query", server.send("GET /block", "\r\n"), whole)
		for _, size := range []int{1, budget.Small + 1, 2 * bodyPiece} {
			chunks := fmt.Sprintf("budget.Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", size, strings.Repeat("v", size))
			expectOutcome(t, "a long wait after a body", server.send("PUT /block", chunks), whole)
		}
		expectOutcome(t, "half of a body", server.send("PUT /", "Content-Length: 2\r\n\r\nv"), "400")

		idle := server.send("GET /", "\r\n")
		time.Sleep(2 * time.Second)
		expectOutcome(t, "a caller that does not read", idle, "dropped")

		steady := server.send("PUT /", fmt.Sprintf("Content-Length: %d\r\n\r\n", 8*bodyPiece))
		for range 16 {
			time.Sleep(300 * time.Millisecond)
			_, _ = steady.Write(make([]byte, bodyPiece/2))
		}
		var answer bytes.Buffer
		for range 8 {
			time.Sleep(300 * time.Millisecond)
			_, _ = io.CopyN(&answer, steady, budget.Piece/2)
		}
		if answer.Len() != 4*budget.Piece || !strings.HasPrefix(answer.String(), "HTTP/1.1 200") {
			t.Errorf("a slow and steady caller got %d bytes of %.20q", answer.Len(), answer.String())
		}
	})
}

func TestLargeAnswersTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 2 << 20
		limits := NewHTTP(0, 0)
		limits.answers.Large = budget.New("large answers", 2*size, time.Minute)
		built := make(chan struct{}, 10)
		server := servePipes(t, limits, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/large" && budget.AwaitTurn(r.Context(), size) == nil {
				built <- struct{}{}
				_, _ = w.Write(make([]byte, size))
			}
		})
		var stalled []net.Conn
		for range 5 {
			stalled = append(stalled, server.send("GET /large", "\r\n"))
		}
		if len(built) != 2 {
			t.Errorf("%d answers were built at once, want 2", len(built))
		}
		expectOutcome(t, "a small read", server.send("GET /", "\r\n"), "200 with 0")
		expectOutcome(t, "a caller that reads", server.send("GET /large", "\r\n"), fmt.Sprint("200 with ", size))
		expectOutcome(t, "one that does not", stalled[0], "dropped")
	})
}

func TestLargeBodiesAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limits, proceed := NewHTTP(0, 0), make(chan struct{})
		limits.bodies = budget.New("large requests", budget.Piece, bodiesTimeout)
		server := servePipes(t, limits, func(_ http.ResponseWriter, r *http.Request) {
			if size, err := io.Copy(io.Discard, r.Body); err == nil && size > budget.Small {
				<-proceed
			}
		})
		server.send("PUT /", fmt.Sprintf("Content-Length: %d\r\n\r\nv", budget.Piece))
		first := server.put(budget.Piece) // it displaces the sender that stalled
		expectOutcome(t, "past the budget", server.put(budget.Piece), "429")
		expectOutcome(t, "a small write", server.put(budget.Small), "200 with 0")
		close(proceed)
		expectOutcome(t, "within the budget", first, "200 with 0")
		expectOutcome(t, "afterwards", server.put(budget.Piece), "200 with 0")
	})
}

func TestOpenRequestsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limits, proceed := NewHTTP(0, 0), make(chan struct{})
		limits.open.Blocking = budget.NewQuota("blocking queries", requestSize*3/2)
		limits.headers = budget.NewQuota("large headers", 2*budget.Small)
		server := servePipes(t, limits, func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/" {
				<-proceed
			}
		})
		lines := []string{"GET /k?index=1", "GET /" + strings.Repeat("k", budget.Small)}
		for _, line := range lines {
			server.send(line, "\r\n")
			expectOutcome(t, line[:14], server.send(line, "\r\n"), "429")
		}
		expectOutcome(t, "an ordinary request", server.send("GET /", "\r\n"), "200 with 0")
		close(proceed)
		synctest.Wait()
		for _, line := range lines {
			expectOutcome(t, "afterwards", server.send(line, "\r\n"), "200 with 0")
		}
	})
}

func TestALargeResultIsNotWatchedWhenMemoryIsShort(t *testing.T) {
	limits := NewHTTP(0, 0)
	limits.watchRoom = 1
	const largeAnswer = 4 << 20
	runtime.GC() // until then the heap's size is unknown
	for _, c := range []struct {
		target  string
		size    int64
		refused bool
	}{
		{"/?index=1", largeAnswer, true}, {"/?%69ndex=1", largeAnswer, true}, {"/?index=1", 2 * budget.Small, false}, {"/", largeAnswer, false},
	} {
		limits.Wrap(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if err := budget.AdmitWatch(r.Context(), c.size, false); errors.Is(err, model.ErrRateLimited) != c.refused {
				t.Errorf("%+v: %v", c, err)
			}
		})).ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, c.target, nil))
	}
}

func TestAStreamOfHTTP2ThatIsNotReadIsDropped(t *testing.T) {
	written := make(chan error, 1)
	server := httptest.NewUnstartedServer(NewHTTP(0, 50*time.Millisecond).Wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, err := w.Write(make([]byte, 32<<20))
		written <- err
	})))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	// On a busy machine the stream may be dropped even before its headers arrive.
	if response, err := server.Client().Get(server.URL); err == nil {
		defer response.Body.Close()
	}
	if err := <-written; err == nil {
		t.Error("all of the answer was taken")
	}
}

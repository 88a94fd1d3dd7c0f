package ui

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"
)

// SocketPath is where a page opens its WebSocket. It is under /v1/, so that a reverse
// proxy which asks for a login there guards it too.
const SocketPath = "/v1/ui/socket"

const (
	maxSockets          = 256
	maxQueriesPerSocket = 64
	maxQuerySize        = 16 << 10 // bytes
	// socketTimeout ends a socket that is silent, or does not read. A page asks something every second.
	socketTimeout = 30 * time.Second
)

// A query is a message from the page: a GET request, or the cancellation of one.
type query struct {
	ID     uint32
	URL    string
	Token  string
	Cancel bool
}

// A socket carries all of a page's GET requests. Browsers allow six HTTP connections to
// an agent for all tabs together, which blocking queries would use up.
type socket struct {
	conn    *websocket.Conn
	upgrade *http.Request
	opts    *Options
	// ctx has none of the upgrade's values, which tie a response to its connection.
	ctx   context.Context
	close context.CancelFunc

	mu      sync.Mutex
	running map[uint32]context.CancelFunc
}

func (h *handler) serveSocket(w http.ResponseWriter, r *http.Request) {
	defer h.sockets.Add(-1)
	if h.sockets.Add(1) > maxSockets {
		http.Error(w, fmt.Sprintf("This agent has %d sockets of the web UI open already", maxSockets), http.StatusTooManyRequests)
		return
	}
	conn, err := websocket.Accept(w, r, nil) // refuses a page of another origin
	if err != nil {
		return // Accept has answered
	}
	conn.SetReadLimit(maxQuerySize)
	s := &socket{conn: conn, upgrade: r, opts: &h.Options, running: map[uint32]context.CancelFunc{}}
	s.ctx, s.close = context.WithCancel(context.Background())
	defer context.AfterFunc(r.Context(), s.close)()

	var answering sync.WaitGroup
	err = s.readQueries(&answering)
	_ = conn.Close(websocket.StatusPolicyViolation, fmt.Sprintf("%.100s", err)) // usually the page has gone
	s.close()
	answering.Wait()
}

// readQueries starts and cancels queries until the socket fails or the page breaks the protocol.
func (s *socket) readQueries(answering *sync.WaitGroup) error {
	for {
		ctx, cancel := context.WithTimeout(s.ctx, socketTimeout)
		_, message, err := s.conn.Read(ctx)
		cancel()
		if err != nil {
			return err
		}
		var q query
		if err := json.Unmarshal(message, &q); err != nil {
			return fmt.Errorf("not a query: %w", err)
		}
		if q.Cancel {
			s.cancel(q.ID)
			continue
		}
		ctx, err = s.begin(q.ID)
		if err != nil {
			return err
		}
		answering.Go(func() { s.answer(ctx, q) })
	}
}

// begin counts a query until end is called for it.
func (s *socket) begin(id uint32) (context.Context, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running[id] != nil {
		return nil, fmt.Errorf("query %d is running already", id)
	}
	if len(s.running) >= maxQueriesPerSocket {
		return nil, fmt.Errorf("more than %d queries at once", maxQueriesPerSocket)
	}
	ctx, cancel := context.WithCancel(s.ctx)
	s.running[id] = cancel
	return ctx, nil
}

func (s *socket) cancel(id uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cancel := s.running[id]; cancel != nil {
		cancel()
	}
}

func (s *socket) end(id uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running[id]()
	delete(s.running, id)
}

// answer passes a query to the API. Even a cancelled one gets its last message, which
// tells the page that there is room for another.
func (s *socket) answer(ctx context.Context, q query) {
	// As net/http does, let a handler's panic end only its connection.
	defer func() {
		if cause := recover(); cause != nil {
			s.opts.Logger.Error("a query of the web UI was aborted", "cause", cause)
			s.close()
		}
	}()
	w := &socketResponse{socket: s, ctx: ctx, id: q.ID, header: http.Header{}, status: http.StatusOK}
	if request, err := s.request(ctx, q); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	} else {
		s.opts.Queries.ServeHTTP(w, request)
	}
	w.finish()
	s.end(q.ID)
}

// request makes a query look as it would have over HTTP, from the same caller.
func (s *socket) request(ctx context.Context, q query) (*http.Request, error) {
	target, err := url.ParseRequestURI(q.URL)
	if err != nil || !strings.HasPrefix(q.URL, "/v1/") {
		return nil, errors.New("a query's URL must be a path under /v1/")
	}
	request := s.upgrade.Clone(ctx)
	request.URL, request.RequestURI, request.Body, request.ContentLength = target, q.URL, http.NoBody, 0
	request.Header.Del("Cache-Control") // browsers send no-cache with every upgrade
	request.Header.Set("Accept-Encoding", "gzip")
	// A token on the upgrade is a reverse proxy's, which would have replaced the page's over HTTP too.
	if request.Header.Get("X-Consul-Token") == "" {
		request.Header.Set("X-Consul-Token", q.Token)
	}
	return request, nil
}

func (s *socket) send(kind websocket.MessageType, message []byte) error {
	ctx, cancel := context.WithTimeout(s.ctx, socketTimeout)
	defer cancel()
	err := s.conn.Write(ctx, kind, message)
	if err != nil {
		s.close()
	}
	return err
}

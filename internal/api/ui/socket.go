package ui

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

// SocketPath is where a page opens its WebSocket. It is under /v1/, so that a reverse
// proxy which asks for a login there guards it too.
const SocketPath = "/v1/ui/socket"

// A GET request with these headers is a query: it has its answer sent over a socket.
const (
	socketHeader = "X-Muster-Socket" // the socket's ID
	queryHeader  = "X-Muster-Query"  // a number of the page's choice
)

const (
	maxSockets          = 256
	maxQueriesPerSocket = 64
	maxMessageSize      = 64 // bytes
	// socketTimeout ends a socket that has no new query, or does not read. A page asks something every second.
	socketTimeout = 30 * time.Second
)

// A socket carries the answers to all of a page's reads. Browsers allow six HTTP connections
// to an agent for all tabs together, which blocking queries would use up.
//
// The reads themselves come as HTTP requests, which are acknowledged at once. So a reverse
// proxy sees each one, and its rules about paths and callers cannot be passed by.
type socket struct {
	conn *websocket.Conn
	opts *Options
	// ctx has none of a request's values, which tie a response to its connection.
	ctx   context.Context
	close context.CancelFunc
	idle  *time.Timer

	mu      sync.Mutex
	running map[uint32]context.CancelFunc
}

func (h *handler) serveSocket(w http.ResponseWriter, r *http.Request) {
	defer h.socketCount.Add(-1)
	if h.socketCount.Add(1) > maxSockets {
		http.Error(w, fmt.Sprintf("This agent has %d sockets of the web UI open already", maxSockets), http.StatusTooManyRequests)
		return
	}
	conn, err := websocket.Accept(w, r, nil) // refuses a page of another origin
	if err != nil {
		return // Accept has answered
	}
	defer func() { _ = conn.CloseNow() }() // usually the page has gone
	conn.SetReadLimit(maxMessageSize)
	s := &socket{conn: conn, opts: &h.Options, running: map[uint32]context.CancelFunc{}}
	s.ctx, s.close = context.WithCancel(context.Background())
	defer s.close()
	defer context.AfterFunc(r.Context(), s.close)()
	s.idle = time.AfterFunc(socketTimeout, s.close)
	defer s.idle.Stop()

	id := rand.Text()
	h.sockets.Store(id, s)
	defer h.sockets.Delete(id)
	if s.send(websocket.MessageText, fmt.Appendf(nil, `{"Socket":%q}`, id)) != nil {
		return
	}
	for {
		var message struct{ Cancel uint32 }
		if wsjson.Read(s.ctx, conn, &message) != nil {
			return
		}
		s.cancel(message.Cancel)
	}
}

// serveQuery starts a query, and acknowledges it with 202.
func (h *handler) serveQuery(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	id, err := strconv.ParseUint(r.Header.Get(queryHeader), 10, 32)
	if err != nil {
		http.Error(w, queryHeader+" must be an unsigned 32-bit integer", http.StatusBadRequest)
		return
	}
	found, open := h.sockets.Load(r.Header.Get(socketHeader))
	if !open { // as behind a load balancer
		http.Error(w, "This agent does not have that socket", http.StatusGone)
		return
	}
	s := found.(*socket)
	ctx, err := s.begin(uint32(id))
	if err != nil {
		http.Error(w, err.Error(), http.StatusTooManyRequests)
		return
	}
	request := r.Clone(ctx)
	request.Body, request.ContentLength = http.NoBody, 0
	request.Header.Set("Accept-Encoding", "gzip") // which the page undoes, whatever a proxy accepts
	go s.answer(uint32(id), request)
	w.WriteHeader(http.StatusAccepted)
}

// begin counts a query until end is called for it.
func (s *socket) begin(id uint32) (context.Context, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running[id] != nil {
		return nil, fmt.Errorf("query %d is running already", id)
	}
	if len(s.running) >= maxQueriesPerSocket {
		return nil, fmt.Errorf("this socket has %d queries running already", maxQueriesPerSocket)
	}
	s.idle.Reset(socketTimeout)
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
func (s *socket) answer(id uint32, request *http.Request) {
	defer s.end(id)
	// As net/http does, let a handler's panic end only its connection.
	defer func() {
		if cause := recover(); cause != nil {
			s.opts.Logger.Error("a query of the web UI was aborted", "cause", cause)
			s.close()
		}
	}()
	w := &socketResponse{socket: s, ctx: request.Context(), id: id, header: http.Header{}, status: http.StatusOK}
	s.opts.Queries.ServeHTTP(w, request)
	w.finish()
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

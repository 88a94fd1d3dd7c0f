package proxy

import (
	"container/list"
	"sync"
	"time"
)

const (
	// defaultHandshakeTimeout is how long a caller has for its TLS handshake.
	defaultHandshakeTimeout = 10 * time.Second
	// headTimeout is how long a caller has for the rest of a request's head, once it has begun.
	headTimeout = 30 * time.Second
	// maxWaiting bounds the connections that are in the middle of either.
	maxWaiting = 2048
)

// A waitingRoom holds the connections that have yet to finish a handshake or a request's head.
// When it is full the one that has waited longest is closed, so slow callers cannot keep others out.
type waitingRoom struct {
	mu      sync.Mutex
	sockets list.List
}

// enter gives a socket until the timeout to send what it owes. Call the result once it has.
func (w *waitingRoom) enter(s *socket, timeout time.Duration) (leave func()) {
	// Setting a deadline fails only on a closed socket, which the next read reports.
	_ = s.SetDeadline(time.Now().Add(timeout))
	w.mu.Lock()
	place := w.sockets.PushBack(s)
	var oldest *socket
	if w.sockets.Len() > maxWaiting {
		oldest = w.sockets.Remove(w.sockets.Front()).(*socket)
	}
	w.mu.Unlock()
	if oldest != nil {
		oldest.Close()
	}
	return func() {
		w.mu.Lock()
		w.sockets.Remove(place)
		w.mu.Unlock()
		_ = s.SetDeadline(time.Time{})
	}
}

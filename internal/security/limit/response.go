package limit

import (
	"net/http"
	"time"

	"muster/internal/rpc/budget"
)

// buffered is how much of a response net/http holds back before it writes any.
const buffered = 2 << 10

// A response is a ResponseWriter that disconnects a caller who stops reading. While it
// writes a large answer, that counts against the memory budget.
type response struct {
	http.ResponseWriter
	timeout time.Duration
	turn    budget.Turn
	written int
}

func newResponse(w http.ResponseWriter, h *HTTP) *response {
	return &response{ResponseWriter: w, timeout: h.writeTimeout, turn: budget.Turn{Answers: h.answers}}
}

// Unwrap serves http.ResponseController.
func (r *response) Unwrap() http.ResponseWriter { return r.ResponseWriter }

func (r *response) Write(p []byte) (int, error) {
	r.written += len(p)
	if r.written <= buffered {
		return r.ResponseWriter.Write(p)
	}
	if r.turn.Peer.Drop == nil {
		r.turn.Peer.Drop = func() { r.setDeadline(time.Unix(1, 0)) }
	}
	if len(p) > budget.Small {
		r.turn.Pin(p)
		defer r.turn.Release()
	}
	defer r.setDeadline(time.Time{}) // on HTTP/2 a deadline also ends a stream that is not writing
	return r.turn.Peer.Write(r.ResponseWriter, p, r.renewDeadline)
}

// FlushError serves http.ResponseController.
func (r *response) FlushError() error {
	r.renewDeadline()
	defer r.setDeadline(time.Time{})
	return http.NewResponseController(r.ResponseWriter).Flush()
}

// finish leaves a deadline for what net/http writes once the handler has returned.
func (r *response) finish() {
	r.turn.End()
	r.renewDeadline()
}

func (r *response) renewDeadline() {
	if r.timeout > 0 {
		r.setDeadline(time.Now().Add(r.timeout))
	}
}

func (r *response) setDeadline(at time.Time) {
	_ = http.NewResponseController(r.ResponseWriter).SetWriteDeadline(at) // the write reports a closed connection
}

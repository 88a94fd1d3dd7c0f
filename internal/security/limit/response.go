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
	request *http.Request
	renewed time.Time // when the write deadline was set; zero while there is none
}

func newResponse(w http.ResponseWriter, r *http.Request, h *HTTP) *response {
	return &response{ResponseWriter: w, request: r, timeout: h.writeTimeout, turn: budget.Turn{Answers: h.answers}}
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
	defer r.endWrite()
	write := func() (int, error) { return r.turn.Peer.Write(r.ResponseWriter, p, r.renewDeadline) }
	if plain, ok := r.request.Context().Value(plainConnKey{}).(*conn); ok && len(p) > 2*writeBuffer {
		return plain.joinWrites(write)
	}
	return write()
}

// FlushError serves http.ResponseController.
func (r *response) FlushError() error {
	r.renewDeadline()
	defer r.endWrite()
	return http.NewResponseController(r.ResponseWriter).Flush()
}

// finish leaves a deadline for what net/http writes once the handler has returned.
func (r *response) finish() {
	r.turn.End()
	r.renewDeadline()
}

// renewDeadline keeps a deadline that is nearly new, since setting one is costly.
func (r *response) renewDeadline() {
	now := time.Now()
	if r.timeout > 0 && now.Sub(r.renewed) > r.timeout/100 {
		r.renewed = now
		r.setDeadline(now.Add(r.timeout))
	}
}

// endWrite clears the deadline on HTTP/2, where it would end a stream that is only quiet.
func (r *response) endWrite() {
	if r.request.ProtoMajor == 2 {
		r.renewed = time.Time{}
		r.setDeadline(time.Time{})
	}
}

func (r *response) setDeadline(at time.Time) {
	_ = http.NewResponseController(r.ResponseWriter).SetWriteDeadline(at) // the write reports a closed connection
}

package ui

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/coder/websocket"
)

// pieceSize bounds the bytes that a query holds, and how long a small answer waits behind a large one.
const pieceSize = 32 << 10

// A socketResponse sends the answer to one query. The body goes as it is written, in
// binary messages that begin with the query's ID. A text message with the status and
// the headers ends it.
type socketResponse struct {
	socket *socket
	ctx    context.Context
	id     uint32
	header http.Header
	status int
}

func (r *socketResponse) Header() http.Header { return r.header }

func (r *socketResponse) WriteHeader(status int) { r.status = status }

func (r *socketResponse) Write(body []byte) (written int, err error) {
	for piece := range slices.Chunk(body, pieceSize) {
		if err := r.ctx.Err(); err != nil {
			return written, err
		}
		message := append(binary.BigEndian.AppendUint32(nil, r.id), piece...)
		if err := r.socket.send(websocket.MessageBinary, message); err != nil {
			return written, err
		}
		written += len(piece)
	}
	return written, nil
}

// SetWriteDeadline serves http.ResponseController. A past deadline is how the agent
// drops a caller that has stopped reading while others wait for memory.
func (r *socketResponse) SetWriteDeadline(at time.Time) error {
	if !at.IsZero() && at.Before(time.Now()) {
		r.socket.close()
	}
	return nil
}

func (r *socketResponse) finish() {
	message, _ := json.Marshal(struct { // numbers and strings always encode
		ID     uint32
		Status int
		Header http.Header
	}{r.id, r.status, r.header})
	_ = r.socket.send(websocket.MessageText, message) // a failure closes the socket
}

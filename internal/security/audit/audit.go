// Package audit writes a JSON line for each write and each denial, in the shape
// of Consul's audit events.
package audit

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/google/uuid"
)

// The kinds of event.
const (
	HTTP = "HTTPEvent" // a request to an agent's HTTP API
	GRPC = "GRPCEvent" // a call to one of its gRPC ports
	RPC  = "RPCEvent"  // a request from another agent to a server
	Gap  = "GapEvent"  // it stands for events that the sink did not take
)

// Event is one finished request. Nothing in it may be a secret.
type Event struct {
	Type     string   `json:"type"`
	Auth     Auth     `json:"auth"`
	Request  Request  `json:"request"`
	Response Response `json:"response"`
	Lost     int      `json:"lost,omitempty"` // of a Gap: how many events
}

// Auth is who asked. It is empty with ACLs off, and for a token that does not exist.
type Auth struct {
	AccessorID string `json:"accessor_id"`
}

// Request is what was asked for, and from where.
type Request struct {
	Operation  string            `json:"operation"` // an HTTP or gRPC method, or an operation's name
	Endpoint   string            `json:"endpoint,omitempty"`
	Params     map[string]string `json:"query_params,omitempty"`
	RemoteAddr string            `json:"remote_addr"`
	UserAgent  string            `json:"user_agent,omitempty"`
	Writes     []Write           `json:"writes,omitempty"`
}

// Response is the outcome.
type Response struct {
	Status string `json:"status"`          // an HTTP or gRPC status; for RPC, "ok" or a kind of failure
	Error  string `json:"error,omitempty"` // of a denial only, since others may quote the request
}

// encode returns the line of an event that has just ended.
func encode(event Event) []byte {
	type payload struct {
		ID        string    `json:"id"`
		Version   string    `json:"version"`
		Timestamp time.Time `json:"timestamp"`
		Stage     string    `json:"stage"`
		Event
	}
	now := time.Now()
	line, _ := json.Marshal(struct { // only text, numbers and the present time, which always encode
		CreatedAt time.Time `json:"created_at"`
		EventType string    `json:"event_type"`
		Payload   payload   `json:"payload"`
	}{now, "audit", payload{uuid.NewString(), "1", now, "OperationComplete", event}})
	return append(line, '\n')
}

// Clip bounds a text that a caller chose, so that refused requests cannot fill a disk quickly.
func Clip(text string) string { return fmt.Sprintf("%.1024s", text) }

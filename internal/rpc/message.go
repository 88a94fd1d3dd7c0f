// Package rpc carries operations from any agent to the right server.
//
// A request goes from Call, which retries (call.go), to the Router, which chooses a
// server (router.go, directory.go), and then over the one connection that the agent
// keeps to that server (pool.go, conn.go). On the server, the Mux accepts the connection
// (mux.go), and a Server runs each request through a Handler (serve.go, parked.go, reply.go).
// Both ends exchange frames (frame.go, link.go). An upload or a download, such as a
// snapshot, gets a connection of its own (stream.go).
//
// Three kinds of error tell a caller what became of a write. After model.ErrUnreachable
// and model.ErrNoLeader it was not applied. After model.ErrUncertain it may have been.
package rpc

import (
	"context"
	"time"

	"muster/internal/model"
	"muster/internal/state"
)

// Mode is how fresh a read must be.
type Mode uint8

// The consistency modes.
const (
	Default    Mode = iota // as fresh as the leader was after the request arrived
	Stale                  // from any server
	Consistent             // linearizable
)

// Options are what a caller chooses for any operation.
type Options struct {
	Datacenter string // empty for the agent's own
	Token      string
	Mode       Mode
	PrimaryCAS bool // see Request
}

// Version identifies one result of a read as one caller sees it.
type Version struct {
	_       struct{} `cbor:",toarray"`
	History uint64   // a digest of the cluster's and history's IDs
	Rights  uint64   // a digest of the caller's rights
	Index   uint64   // the result's own
	AsOf    uint64   // the whole state's, when the result was read
}

// Request is one operation on its way to a server.
type Request struct {
	Op         string `cbor:"1,keyasint"`
	Datacenter string `cbor:"2,keyasint,omitzero"`
	Token      string `cbor:"3,keyasint,omitzero"`
	Mode       Mode   `cbor:"4,keyasint,omitzero"`

	// Have is the result that the caller holds, and Wait how long it will wait for another.
	Have Version       `cbor:"5,keyasint,omitzero"`
	Wait time.Duration `cbor:"6,keyasint,omitzero"`
	// ExpectUnchanged lets the router have the leader confirm Have in a batch (confirm.go).
	ExpectUnchanged bool `cbor:"-"`

	ID       state.RequestID `cbor:"7,keyasint,omitzero"`
	Repeated bool            `cbor:"8,keyasint,omitzero"` // an earlier attempt may have been applied
	// ToLeader marks a request that a follower forwarded. It is not forwarded again.
	ToLeader bool `cbor:"9,keyasint,omitzero"`
	// ToPrimary marks a request that a secondary datacenter forwarded. It is not forwarded again.
	ToPrimary bool `cbor:"10,keyasint,omitzero"`
	// PrimaryCAS says that a write's check-and-set index was read from the primary datacenter, not from a copy.
	PrimaryCAS bool `cbor:"13,keyasint,omitzero"`
	// MaxReply is the largest body, in bytes, that the caller takes. For a larger one the
	// server sends only the size, in Reply.Withheld. Zero means no limit.
	MaxReply int64 `cbor:"11,keyasint,omitzero"`
	// Node is the name of the agent at which a write began.
	Node string `cbor:"12,keyasint,omitzero"`

	Body any `cbor:"-"` // see op.Decode
	// From is the address of the agent that sent it; empty if it is this one.
	From    string   `cbor:"-"`
	Contact *Contact `cbor:"-"` // may be nil
	// Resumes marks a request that follows a failed blocking query, and that no caller waits
	// for. In a large fleet the router delays it, since every agent then has one to send.
	Resumes bool `cbor:"-"`
	// Wake is set on a blocking query that came over the network. See Parked.
	Wake func() `cbor:"-"`
}

// Meta describes a reply.
type Meta struct {
	Version     Version       `cbor:"1,keyasint,omitzero"`
	Filtered    bool          `cbor:"2,keyasint,omitzero"` // ACLs hid part of the result
	KnownLeader bool          `cbor:"3,keyasint,omitzero"`
	LastContact time.Duration `cbor:"4,keyasint,omitzero"` // between the server and its leader
	Expires     time.Time     `cbor:"9,keyasint,omitzero"` // when the caller's token does
}

// Reply is a server's answer to a Request.
type Reply struct {
	Meta
	// Unconfirmed says that the read waited for a batch in vain, and was then sent alone.
	Unconfirmed bool `cbor:"-"`

	Unchanged bool         `cbor:"5,keyasint,omitzero"` // the caller's result still holds; there is no body
	Delta     bool         `cbor:"6,keyasint,omitzero"` // the body is a change to the caller's result
	Leader    string       `cbor:"7,keyasint,omitzero"` // the leader's address, if the request was forwarded to it
	Err       *model.Error `cbor:"8,keyasint,omitzero"`
	Withheld  int64        `cbor:"10,keyasint,omitzero"` // the size of a body past the request's MaxReply

	Body   any    `cbor:"-"` // see op.Decode
	Parked Parked `cbor:"-"` // if set, there is no answer yet
}

// Encoded is a reply's body that a handler has encoded, so that many replies can share it.
type Encoded []byte

// A Handler serves requests.
type Handler interface {
	Serve(context.Context, Request) (Reply, error)
}

// Parked is a blocking query that waits without a goroutine. A handler may return one for a
// request that has Wake, and then calls Wake whenever Resume may have an answer. Wake never blocks.
type Parked interface {
	// Resume looks again. Calls do not overlap, and none follows an answer.
	Resume(context.Context) (reply Reply, answered bool, err error)
	// Close is called once, after the last Resume.
	Close()
}

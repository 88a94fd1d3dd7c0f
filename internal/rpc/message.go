// Package rpc carries operations from any agent to the right server: the server
// port and its handshake, multiplexed connections, choice of server, and retries.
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

	ID       state.RequestID `cbor:"7,keyasint,omitzero"`
	Repeated bool            `cbor:"8,keyasint,omitzero"` // an earlier attempt may have been applied
	// ToLeader marks a request that a follower passed on, which goes no further.
	ToLeader bool `cbor:"9,keyasint,omitzero"`
	// ToPrimary marks one that a secondary datacenter passed on, likewise.
	ToPrimary bool `cbor:"10,keyasint,omitzero"`
	// MaxReply, unless it is zero, has a body of more bytes withheld.
	MaxReply int64 `cbor:"11,keyasint,omitzero"`

	Body any `cbor:"-"` // see op.Decode
	// From is the address of the agent that sent it; empty if it is this one.
	From    string   `cbor:"-"`
	Contact *Contact `cbor:"-"` // may be nil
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
	Unchanged bool         `cbor:"5,keyasint,omitzero"` // the caller's result still holds; there is no body
	Delta     bool         `cbor:"6,keyasint,omitzero"` // the body is a change to the caller's result
	Leader    string       `cbor:"7,keyasint,omitzero"` // where to send the next one, if it was passed on
	Err       *model.Error `cbor:"8,keyasint,omitzero"`
	Withheld  int64        `cbor:"10,keyasint,omitzero"` // the size of a body past the request's MaxReply

	Body any `cbor:"-"` // see op.Decode
}

// A Handler serves requests.
type Handler interface {
	Serve(context.Context, Request) (Reply, error)
}

package rpc

import (
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	"muster/internal/lib/codec"
	"muster/internal/model"
)

// A clientConn makes concurrent calls to one server.
type clientConn struct {
	link        *link
	addr        string
	promptCalls atomic.Int64  // open calls that expect a prompt reply, unlike blocking queries
	pingWanted  atomic.Bool   // see Contact.Probe
	hurry       chan struct{} // wakes keepAlive when one of those two is set
	fleet       *fleetSize

	mu       sync.Mutex
	lastCall uint64
	calls    map[uint64]chan<- frame
}

// newClientConn starts receiving. The caller must run keepAlive.
func newClientConn(conn net.Conn, addr string, fleet *fleetSize) *clientConn {
	c := &clientConn{link: newLink(conn), addr: addr, fleet: fleet, hurry: make(chan struct{}, 1), calls: map[uint64]chan<- frame{}}
	go c.link.receive(c.receive)
	return c
}

func (c *clientConn) closed() bool { return c.link.ctx.Err() != nil }

func (c *clientConn) receive() error {
	f, err := readFrame(c.link.in, maxReplySize)
	if err != nil {
		return err
	}
	switch f.typ {
	case frameReply:
		if waiting := c.take(f.call); waiting != nil {
			waiting <- f
		}
	case framePong:
		return c.fleet.learn(f)
	default:
		return fmt.Errorf("unexpected frame type %d", f.typ)
	}
	return nil
}

// take removes an open call and returns its reply channel, or nil if it has ended.
func (c *clientConn) take(call uint64) chan<- frame {
	c.mu.Lock()
	defer c.mu.Unlock()
	waiting := c.calls[call]
	delete(c.calls, call)
	return waiting
}

// call sends a request and waits for its reply. It fails with model.ErrUncertain
// if the connection or ctx ends first.
func (c *clientConn) call(ctx context.Context, request Request) (Reply, error) {
	f, err := newFrame(frameRequest, &request, request.Body, maxRequestSize)
	if err != nil {
		return Reply{}, err
	}
	if request.Contact != nil {
		request.Contact.conn.Store(c)
	}
	// A forwarded request counts even if it blocks, because its sender can ping only
	// this server and would not notice that the next one has died.
	if request.Wait == 0 || request.From != "" {
		c.beginPromptCall()
		defer c.endPromptCall()
	}
	answered := make(chan frame, 1)
	c.mu.Lock()
	c.lastCall++
	f.call = c.lastCall
	c.calls[f.call] = answered
	c.mu.Unlock()
	c.link.send(f)

	select {
	case answer := <-answered:
		return decodeReply(answer)
	case <-ctx.Done():
		c.take(f.call)
		c.link.withdraw(f.call)
		c.link.send(frame{typ: frameCancel, call: f.call})
		return Reply{}, model.ErrUncertain.Errorf("stopped waiting for server %s: %w", c.addr, context.Cause(ctx))
	case <-c.link.ctx.Done():
		return Reply{}, model.ErrUncertain.Errorf("lost the connection to server %s: %w", c.addr, context.Cause(c.link.ctx))
	}
}

func decodeReply(f frame) (Reply, error) {
	reply := Reply{Body: f.payload()}
	if err := codec.Unmarshal(f.head, &reply); err != nil {
		return Reply{}, fmt.Errorf("malformed RPC reply: %w", err)
	}
	if reply.Err != nil {
		return reply, reply.Err
	}
	return reply, nil
}

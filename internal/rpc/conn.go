package rpc

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"muster/internal/lib/codec"
	"muster/internal/model"
)

// A silent server is pinged, and given up on if it stays silent. TCP alone would
// take minutes to notice a frozen process or a cut link.
const (
	keepAliveTick    = 500 * time.Millisecond
	busyPingTicks    = 1  // of silence before a ping, while a caller expects a prompt reply
	idlePingTicks    = 20 // of silence before a ping otherwise
	pongTimeoutTicks = 5  // to wait for the answer
)

// A clientConn makes concurrent calls to one server.
type clientConn struct {
	link        *link
	addr        string
	promptCalls atomic.Int64 // open calls that expect a prompt reply, unlike blocking queries
	pingWanted  atomic.Bool  // see Contact.Probe

	mu       sync.Mutex
	lastCall uint64
	calls    map[uint64]chan<- frame
}

func newClientConn(conn net.Conn, addr string) *clientConn {
	c := &clientConn{link: newLink(conn), addr: addr, calls: map[uint64]chan<- frame{}}
	go c.link.receive(c.receive)
	go c.keepAlive()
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
		c.promptCalls.Add(1)
		defer c.promptCalls.Add(-1)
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

func (c *clientConn) keepAlive() {
	ticker := time.NewTicker(keepAliveTick)
	defer ticker.Stop()
	silent, sincePing := 0, 0
	for {
		select {
		case <-ticker.C:
		case <-c.link.ctx.Done():
			return
		}
		silent++
		heard := c.link.heard.Swap(false)
		urgent := c.promptCalls.Load() > 0 || c.pingWanted.Load()
		switch {
		case heard:
			silent, sincePing = 0, 0
		case sincePing >= pongTimeoutTicks:
			c.link.close(errors.New("it stopped answering"))
		case sincePing > 0:
			sincePing++
		case silent >= idlePingTicks || silent >= busyPingTicks && urgent:
			c.pingWanted.Store(false)
			c.link.send(frame{typ: framePing})
			sincePing = 1
		}
	}
}

package rpc

import (
	"errors"
	"runtime"
	"time"

	"muster/internal/lib/pace"
)

// A silent server is pinged, and given up on if it stays silent. TCP alone would
// take minutes to notice a frozen process or a cut link.
const (
	// keepAliveTick is the silence before a ping while a caller expects a prompt reply.
	keepAliveTick = 500 * time.Millisecond
	// idlePingAfter is the silence before a ping otherwise.
	idlePingAfter = 10 * time.Second
	// pingGrid is the step of the clock on which idle pings fall. A server that gets a few
	// dozen together wakes once for them all.
	pingGrid = 50 * time.Millisecond
	// pongTimeoutTicks is the wait for the answer. It is counted in ticks, so that a pause of
	// this process is not blamed on the server.
	pongTimeoutTicks = 5
)

func (c *clientConn) beginPromptCall() {
	if c.promptCalls.Add(1) == 1 {
		pace.Nudge(c.hurry)
	}
}

func (c *clientConn) endPromptCall() { c.promptCalls.Add(-1) }

func (c *clientConn) urgent() bool { return c.promptCalls.Load() > 0 || c.pingWanted.Load() }

func (c *clientConn) silence() time.Duration { return time.Since(c.link.in.lastHeard()) }

// keepAlive returns when the connection has ended. An idle one wakes it only to be pinged.
func (c *clientConn) keepAlive() {
	for ctx := c.link.ctx; ctx.Err() == nil; {
		if !c.urgent() {
			due := time.Now().Add(idlePingAfter - c.silence() + pingGrid - 1).Truncate(pingGrid)
			pace.Doze(ctx, time.Until(due), c.hurry)
		}
		if c.silence() < idlePingAfter {
			pace.Sleep(ctx, keepAliveTick)
		}
		silence := c.silence()
		due := silence >= idlePingAfter || silence >= keepAliveTick && c.urgent()
		if due && !c.ping() {
			c.link.close(errors.New("it stopped answering"))
		}
	}
}

// ping reports whether the server sent anything in time.
func (c *clientConn) ping() bool {
	before := c.link.in.lastHeard()
	c.pingWanted.Store(false)
	c.link.send(frame{typ: framePing})
	for range pongTimeoutTicks {
		if !pace.Sleep(c.link.ctx, keepAliveTick) {
			return false
		}
		runtime.Gosched() // an answer may be waiting to be read
		if c.link.in.lastHeard().After(before) {
			return true
		}
	}
	return false
}

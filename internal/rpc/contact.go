package rpc

import (
	"sync/atomic"
	"time"

	"muster/internal/lib/pace"
)

// A Contact lets the sender of a blocking request see whether the server that holds
// it is still there. The router does not retry a request that has a Contact, because
// its sender needs to know of any time in which no server held it.
type Contact struct{ conn atomic.Pointer[clientConn] }

// LastHeard returns when that server last sent a byte. It reports false if the
// request has not left this process.
func (c *Contact) LastHeard() (time.Time, bool) {
	conn := c.conn.Load()
	if conn == nil {
		return time.Time{}, false
	}
	return conn.link.in.lastHeard(), true
}

// Probe asks for a ping of that server at the next tick in which it is silent. In a large
// fleet it does nothing until the server has been silent for longer.
func (c *Contact) Probe() {
	if conn := c.conn.Load(); conn != nil && conn.silence() >= conn.fleet.probeAfter() {
		conn.pingWanted.Store(true)
		pace.Nudge(conn.hurry)
	}
}

// started is the origin for times that are stored as an atomic duration. Unlike Unix
// times, those do not jump when the clock is set.
var started = time.Now()

package rpc

import (
	"sync/atomic"
	"time"
)

// A Contact lets the sender of a blocking request see whether the server that holds
// it is still there. Such a request is sent once: its sender must learn of any gap.
type Contact struct{ conn atomic.Pointer[clientConn] }

// LastHeard returns when that server last sent a byte. It reports false if the
// request has not left this process.
func (c *Contact) LastHeard() (time.Time, bool) {
	conn := c.conn.Load()
	if conn == nil {
		return time.Time{}, false
	}
	return started.Add(time.Duration(conn.link.heardAt.Load())), true
}

// Probe has that server pinged soon if it is silent.
func (c *Contact) Probe() {
	if conn := c.conn.Load(); conn != nil {
		conn.probe.Store(true)
	}
}

// started lets a time be kept in one word, on the monotonic clock.
var started = time.Now()

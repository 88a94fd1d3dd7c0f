//go:build !linux

package proxy

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"time"
)

// systemCalls reads and writes a socket through package net.
type systemCalls struct{ conn net.Conn }

func (c *systemCalls) init(conn net.Conn) { c.conn = conn }

func (c *systemCalls) write(p []byte) (int, error) { return c.conn.Write(p) }

// read stands in for a read that does not wait with one that waits for a moment. Package net
// does not try a read whose deadline has passed.
func (c *systemCalls) read(p []byte, noWait bool) (int, error) {
	if !noWait {
		return c.conn.Read(p)
	}
	if err := c.conn.SetReadDeadline(time.Now().Add(50 * time.Microsecond)); err != nil {
		return 0, err
	}
	n, err := c.conn.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = errWouldBlock
	}
	_ = c.conn.SetReadDeadline(time.Time{}) // fails only if it is closed, which the next read shows
	return n, err
}

// originalDestination reports false, since only Linux redirects connections for the proxy.
func originalDestination(*socket) (netip.AddrPort, bool) { return netip.AddrPort{}, false }

//go:build !linux

package limit

import "net"

// boundUnsent works around the way that Linux wakes writers.
func boundUnsent(*net.TCPConn) {}

package limit

import (
	"net"

	"golang.org/x/sys/unix"

	"muster/internal/rpc/budget"
)

// boundUnsent limits the unsent bytes that the kernel queues to one budget.Piece.
// Otherwise it queues megabytes and wakes a writer only once a third of them have gone,
// so that a slow reader looks like one that has stalled.
func boundUnsent(tcp *net.TCPConn) {
	if raw, err := tcp.SyscallConn(); err == nil { // without the option the connection still works
		_ = raw.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, budget.Piece)
		})
	}
}

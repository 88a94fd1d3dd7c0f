package proxy

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// systemCalls reads and writes a socket without telling Go's scheduler, which would take each
// slow call for a blocked thread and wake another. The socket is non-blocking, so none blocks.
type systemCalls struct {
	raw     syscall.RawConn
	in, out transfer
}

// A transfer is the read or write in progress. Its attempt is made once, to spare an allocation.
type transfer struct {
	buffer  []byte
	done    int
	errno   syscall.Errno
	noWait  bool
	attempt func(fd uintptr) (finished bool)
}

func (c *systemCalls) init(conn net.Conn) {
	c.raw, _ = conn.(syscall.Conn).SyscallConn() // fails only for a nil connection
	c.in.attempt, c.out.attempt = c.in.receive, c.out.send
}

func (c *systemCalls) read(p []byte, noWait bool) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	t := &c.in
	t.buffer, t.done, t.noWait = p, 0, noWait
	err := c.raw.Read(t.attempt)
	t.buffer = nil
	switch {
	case err != nil:
		return 0, err
	case t.errno == syscall.EAGAIN:
		return 0, errWouldBlock
	case t.errno != 0:
		return 0, os.NewSyscallError("read", t.errno)
	case t.done == 0:
		return 0, io.EOF
	}
	return t.done, nil
}

func (c *systemCalls) write(p []byte) (int, error) {
	t := &c.out
	t.buffer, t.done, t.errno = p, 0, 0
	err := c.raw.Write(t.attempt)
	t.buffer = nil
	if err == nil && t.errno != 0 {
		err = os.NewSyscallError("write", t.errno)
	}
	return t.done, err
}

func (t *transfer) receive(fd uintptr) bool {
	t.call(unix.SYS_RECVFROM, fd, 0)
	return t.errno != syscall.EAGAIN || t.noWait
}

func (t *transfer) send(fd uintptr) bool {
	for t.done < len(t.buffer) {
		t.call(unix.SYS_SENDTO, fd, syscall.MSG_NOSIGNAL)
		if t.errno != 0 {
			return t.errno != syscall.EAGAIN
		}
	}
	return true
}

func (t *transfer) call(number, fd, flags uintptr) {
	rest := t.buffer[t.done:]
	for {
		n, _, errno := syscall.RawSyscall6(number, fd, uintptr(unsafe.Pointer(&rest[0])), uintptr(len(rest)), flags, 0, 0)
		if errno == 0 {
			t.done += int(n)
		}
		if t.errno = errno; errno != syscall.EINTR {
			return
		}
	}
}

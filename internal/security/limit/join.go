package limit

import "net"

// net/http sends a large body in two writes: one that fills its buffer of this size,
// and the rest. Joining them spares a system call and a wake-up of the reader, which
// for a service's list is a tenth of all the work.
const writeBuffer = 4 << 10

// plainConnKey holds, in a request's context, its *conn if that has no TLS.
type plainConnKey struct{}

// joinWrites calls write, and sends the first two writes that it makes as one. Only
// the goroutine that writes to the connection may call it.
func (c *conn) joinWrites(write func() (int, error)) (int, error) {
	c.holdNext = true
	n, err := write()
	c.holdNext = false
	if len(c.held) > 0 && err == nil {
		_, err = c.Write(nil)
	}
	return n, err
}

func (c *conn) Write(p []byte) (int, error) {
	if c.holdNext && len(p) <= writeBuffer {
		c.holdNext, c.held = false, append(c.held, p...)
		return len(p), nil
	}
	c.dropClearedDeadline()
	if len(c.held) == 0 {
		return c.TCPConn.Write(p)
	}
	held := c.held
	c.held = held[:0]
	n, err := (&net.Buffers{held, p}).WriteTo(c.TCPConn)
	return max(0, int(n)-len(held)), err
}

package limit

import (
	"sync"
	"time"
)

// Each response sets a write deadline, and net/http clears it afterwards. Starting and
// stopping that timer costs a small request a few percent, so a connection leaves it
// running, and catches up before the next write. A write that is blocked already keeps its
// deadline when that is cleared.
type writeDeadline struct {
	mu      sync.Mutex
	set     time.Time // on the socket
	cleared bool      // the caller has since asked for none
}

// deadlineSlack is how much sooner than asked a write may time out.
const deadlineSlack = 20 * time.Millisecond

func (c *conn) SetWriteDeadline(at time.Time) error {
	d := &c.deadline
	d.mu.Lock()
	defer d.mu.Unlock()
	d.cleared = at.IsZero()
	if later := at.Sub(d.set); d.cleared || later >= 0 && later < deadlineSlack {
		return nil
	}
	d.set = at
	return c.TCPConn.SetWriteDeadline(at)
}

func (c *conn) SetDeadline(at time.Time) error {
	if err := c.SetReadDeadline(at); err != nil {
		return err
	}
	return c.SetWriteDeadline(at)
}

// dropClearedDeadline comes before each write.
func (c *conn) dropClearedDeadline() {
	d := &c.deadline
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.cleared && !d.set.IsZero() {
		d.set = time.Time{}
		_ = c.TCPConn.SetWriteDeadline(d.set) // the write reports a closed connection
	}
}

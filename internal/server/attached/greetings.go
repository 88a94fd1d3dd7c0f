package attached

import (
	"net/netip"
	"sync"
	"time"
)

const (
	// maxGreetings is how many handshakes may be under way with one address.
	maxGreetings = 16
	// maxGreetingWait leaves most of the client's attach.HandshakeTimeout for the handshake.
	maxGreetingWait = 3 * time.Second
)

// greetings bounds the handshakes under way with each address. The server port admits
// connections as fast as this server can bear, but a gateway or host that many clients share
// may bear less. All their handshakes would then time out together, and be begun again.
// The bound is by address, so a stranger who stalls handshakes holds up nobody else.
type greetings struct {
	mu    sync.Mutex
	lines map[netip.Addr]*greetingLine
}

type greetingLine struct {
	underWay chan struct{}
	users    int // under way or waiting; guarded by greetings.mu
}

// begin waits for a turn, and returns nil if none came in time. The caller must call end.
func (g *greetings) begin(from netip.Addr) (end func()) {
	line := g.join(from)
	select {
	case line.underWay <- struct{}{}:
		return func() {
			<-line.underWay
			g.leave(from, line)
		}
	case <-time.After(maxGreetingWait):
		g.leave(from, line)
		return nil
	}
}

func (g *greetings) join(from netip.Addr) *greetingLine {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.lines == nil {
		g.lines = map[netip.Addr]*greetingLine{}
	}
	if g.lines[from] == nil {
		g.lines[from] = &greetingLine{underWay: make(chan struct{}, maxGreetings)}
	}
	g.lines[from].users++
	return g.lines[from]
}

func (g *greetings) leave(from netip.Addr, line *greetingLine) {
	g.mu.Lock()
	defer g.mu.Unlock()
	line.users--
	if line.users == 0 {
		delete(g.lines, from)
	}
}

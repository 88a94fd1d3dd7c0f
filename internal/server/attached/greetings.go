package attached

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"muster/internal/gossip/attach"
	"muster/internal/lib/pace"
)

const (
	// maxGreetings is how many handshakes may be under way with one address.
	maxGreetings = 16
	// firstNotice is when a client first hears that it is in line. It must, before it tries another server.
	firstNotice = 200 * time.Millisecond
	// maxStandstill is how long a line may go without a completed handshake. Its clients are
	// then let go, since they may do better at another server.
	maxStandstill = 4 * time.Second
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

	// Guarded by greetings.mu.
	users int       // under way or waiting
	moved time.Time // when a handshake was last completed
}

// begin waits for a turn, and calls notify now and then while it does. It returns nil if the
// turn did not come or notify failed. Otherwise the caller must call end after its handshake.
func (g *greetings) begin(from netip.Addr, notify func() error) (end func(completed bool)) {
	line := g.join(from)
	if !g.awaitTurn(line, notify) {
		g.leave(from, line, false)
		return nil
	}
	return func(completed bool) {
		<-line.underWay
		g.leave(from, line, completed)
	}
}

// awaitTurn takes a place in line.underWay. A channel serves its senders in order, so the notices
// come from another goroutine: a sender that woke for them would go to the back of the line.
func (g *greetings) awaitTurn(line *greetingLine, notify func() error) bool {
	ctx, giveUp := context.WithTimeout(context.Background(), attach.MaxLineWait)
	var notifying sync.WaitGroup
	defer notifying.Wait() // no notice may follow the turn
	defer giveUp()
	notifying.Go(func() {
		defer giveUp()
		for pause := firstNotice; pace.Sleep(ctx, pause); pause = attach.HeartbeatInterval {
			if g.standstill(line) > maxStandstill || notify() != nil {
				return
			}
		}
	})
	select {
	case line.underWay <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (g *greetings) join(from netip.Addr) *greetingLine {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.lines == nil {
		g.lines = map[netip.Addr]*greetingLine{}
	}
	if g.lines[from] == nil {
		g.lines[from] = &greetingLine{underWay: make(chan struct{}, maxGreetings), moved: time.Now()}
	}
	g.lines[from].users++
	return g.lines[from]
}

func (g *greetings) standstill(line *greetingLine) time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	return time.Since(line.moved)
}

func (g *greetings) leave(from netip.Addr, line *greetingLine, completed bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if completed {
		line.moved = time.Now()
	}
	line.users--
	if line.users == 0 {
		delete(g.lines, from)
	}
}

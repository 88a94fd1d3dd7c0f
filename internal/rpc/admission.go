package rpc

import (
	"errors"
	"net"
	"net/netip"
	"runtime"
	"sync"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"
	"golang.org/x/time/rate"
)

const (
	// arrivalsPerCore is how many new connections a server admits in a second, for each core.
	// With TLS and the agent's first requests, that takes about half of the core.
	arrivalsPerCore = 500
	// arrivalBurst connections are admitted with no wait.
	arrivalBurst = 256
	// maxAdmissionWait is well within dialTimeout. A handshake that began later could be
	// done for an agent that has given up, and under load all of them would be.
	maxAdmissionWait = time.Second
)

var errBusy = errors.New("more agents are connecting at once than this server can admit")

// A turnstile lets new connections begin their handshakes one at a time. Addresses take
// turns, since nobody is authenticated yet and one stranger could otherwise have them all.
type turnstile struct {
	rate *rate.Limiter
	turn chan struct{}

	mu    sync.Mutex
	lines map[netip.Addr]*line
}

// A line is the waiting connections of one address. Only its head waits for the turn.
type line struct {
	head    chan struct{}
	waiting int // guarded by the turnstile's mutex
}

func newTurnstile() *turnstile {
	return &turnstile{
		rate: rate.NewLimiter(rate.Limit(arrivalsPerCore*runtime.GOMAXPROCS(0)), arrivalBurst),
		turn: make(chan struct{}, 1), lines: map[netip.Addr]*line{},
	}
}

// pass reports false if the turn has not come within maxAdmissionWait.
func (t *turnstile) pass(from netip.Addr) bool {
	timeout := time.NewTimer(maxAdmissionWait)
	defer timeout.Stop()
	own := t.join(from)
	defer t.leave(from, own)
	for _, place := range []chan struct{}{own.head, t.turn} {
		select {
		case place <- struct{}{}:
			defer func() { <-place }()
		case <-timeout.C:
			return false
		}
	}
	time.Sleep(t.rate.Reserve().Delay())
	// The rate assumes that the cores are free. Going to the back of the queue for a
	// processor slows it by as much as they are not.
	runtime.Gosched()
	return true
}

func (t *turnstile) join(from netip.Addr) *line {
	t.mu.Lock()
	defer t.mu.Unlock()
	own := t.lines[from]
	if own == nil {
		own = &line{head: make(chan struct{}, 1)}
		t.lines[from] = own
	}
	own.waiting++
	return own
}

func (t *turnstile) leave(from netip.Addr, own *line) {
	t.mu.Lock()
	defer t.mu.Unlock()
	own.waiting--
	if own.waiting == 0 {
		delete(t.lines, from)
	}
}

// awaitAdmission waits until a new connection may have its handshake, or fails with errBusy.
func (m *Mux) awaitAdmission(tcp net.Conn) error {
	remote, _ := tcp.RemoteAddr().(*net.TCPAddr)
	from := remote.AddrPort().Addr().Unmap()
	if m.opts.IsServer != nil && m.opts.IsServer(from) || m.arrivals.pass(from) {
		return nil
	}
	metrics.IncrCounter([]string{"rpc", "turned_away"}, 1)
	return errBusy
}

// IsServer reports whether a server of this or another datacenter advertises an address.
func (r *Router) IsServer(addr netip.Addr) bool {
	return r.lan.lists(addr) || r.wan != nil && r.wan.lists(addr)
}

package rpc

import (
	"errors"
	"net"
	"net/netip"
	"runtime"
	"slices"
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

// A turnstile lets new connections begin their handshakes one at a time, in order of arrival.
type turnstile struct {
	rate *rate.Limiter
	turn chan struct{}
}

func newTurnstile() turnstile {
	return turnstile{rate.NewLimiter(rate.Limit(arrivalsPerCore*runtime.GOMAXPROCS(0)), arrivalBurst), make(chan struct{}, 1)}
}

// pass reports false if the turn has not come within maxAdmissionWait.
func (t turnstile) pass() bool {
	timeout := time.NewTimer(maxAdmissionWait)
	defer timeout.Stop()
	select {
	case t.turn <- struct{}{}:
	case <-timeout.C:
		return false
	}
	time.Sleep(t.rate.Reserve().Delay())
	// The rate assumes that the cores are free. Going to the back of the queue for a
	// processor slows it by as much as they are not.
	runtime.Gosched()
	<-t.turn
	return true
}

// awaitAdmission waits until a new connection may have its handshake, or fails with errBusy.
func (m *Mux) awaitAdmission(tcp net.Conn) error {
	if m.fromServer(tcp) || m.arrivals.pass() {
		return nil
	}
	metrics.IncrCounter([]string{"rpc", "turned_away"}, 1)
	return errBusy
}

func (m *Mux) fromServer(tcp net.Conn) bool {
	from, ok := tcp.RemoteAddr().(*net.TCPAddr)
	return ok && m.opts.IsServer != nil && m.opts.IsServer(from.AddrPort().Addr().Unmap())
}

// IsServer reports whether a server of this datacenter advertises an address.
func (r *Router) IsServer(addr netip.Addr) bool {
	return slices.ContainsFunc(r.lan.ranked(r.datacenter), func(c candidate) bool { return c.ip == addr })
}

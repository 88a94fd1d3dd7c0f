package rpc

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// MuxOptions configure the server port.
type MuxOptions struct {
	Datacenter       string
	ClusterID        func() string
	HandshakeTimeout time.Duration // 5 s if zero
	// TLS returns the settings for a connection that starts TLS, or nil if there
	// are none. It may be nil.
	TLS func() *tls.Config
	// Admit may refuse a peer a protocol. The state is nil for plain TCP. It may be nil.
	Admit func(protocol string, peer *tls.ConnectionState) error
	// Excess returns an error for an accepted connection that is over its address's
	// limit. The peer gets the error in the handshake. It may be nil.
	Excess func(accepted net.Conn) error
	// IsServer reports whether a server is at an address. Its connections
	// do not wait behind a fleet's. It may be nil.
	IsServer func(netip.Addr) bool
	Logger   *slog.Logger
}

// Mux shares the server port between protocols.
type Mux struct {
	opts     MuxOptions
	handlers map[string]func(net.Conn)
	arrivals *turnstile
	logBusy  rate.Sometimes

	mu      sync.Mutex
	open    map[io.Closer]*admission // nil once closed
	serving sync.WaitGroup
}

// An admission is what Readmit needs of a connection's handshake. It is nil until the hello arrives.
type admission struct {
	greeting hello
	peer     *tls.ConnectionState
}

// NewMux returns a Mux with no protocols.
func NewMux(opts MuxOptions) *Mux {
	return &Mux{
		opts: opts, arrivals: newTurnstile(), logBusy: rate.Sometimes{Interval: time.Minute},
		handlers: map[string]func(net.Conn){}, open: map[io.Closer]*admission{},
	}
}

// Handle gives a protocol's connections to handler, which then owns them. A
// connection whose handler is still running is closed with the Mux. Call Handle
// before Serve.
func (m *Mux) Handle(protocol string, handler func(net.Conn)) { m.handlers[protocol] = handler }

// Serve accepts connections in the background until Close.
func (m *Mux) Serve(listener net.Listener) {
	m.track(listener, func() {
		for {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err != nil {
				m.opts.Logger.Warn("cannot accept an RPC connection", "error", err)
				time.Sleep(100 * time.Millisecond) // out of descriptors, most likely
				continue
			}
			m.track(conn, func() { m.serve(conn) })
		}
	})
}

// track runs work in the background, and lets Close end it by closing c.
func (m *Mux) track(c io.Closer, work func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.open == nil {
		c.Close()
		return
	}
	m.open[c] = nil
	m.serving.Go(func() {
		work()
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.open, c)
	})
}

// Close stops listening, ends the connections and waits for their handlers.
func (m *Mux) Close() {
	m.mu.Lock()
	for c := range m.open {
		c.Close()
	}
	m.open = nil
	m.mu.Unlock()
	m.serving.Wait()
}

// Readmit checks the open connections again, and closes those that would now be refused.
// It skips the spared protocols, and connections whose handlers have returned.
func (m *Mux) Readmit(spared ...string) {
	m.mu.Lock()
	open := maps.Clone(m.open)
	m.mu.Unlock()
	for c, was := range open {
		if was != nil && !slices.Contains(spared, was.greeting.Protocol) && m.admit(was.greeting, was.peer) != nil {
			c.Close()
		}
	}
}

func (m *Mux) noteAdmission(tcp net.Conn, a *admission) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.open != nil {
		m.open[tcp] = a
	}
}

func (m *Mux) serve(tcp net.Conn) {
	conn, protocol, err := m.handshake(tcp)
	if err != nil {
		tcp.Close()
		if errors.Is(err, errBusy) {
			m.logBusy.Do(func() {
				m.opts.Logger.Warn("turning connections away for a moment; their agents will try again", "error", err)
			})
		} else if !errors.Is(err, io.EOF) && !errors.Is(err, net.ErrClosed) { // a port probe, or shutdown
			host, _, _ := net.SplitHostPort(tcp.RemoteAddr().String())
			m.opts.Logger.Warn("refused an RPC connection", "from", host, "error", err)
		}
		return
	}
	m.handlers[protocol](conn)
}

// tlsHandshakeRecord is the first byte of a TLS connection, and of no frame.
const tlsHandshakeRecord = 0x16

func (m *Mux) handshake(tcp net.Conn) (conn net.Conn, protocol string, err error) {
	if err := tcp.SetDeadline(time.Now().Add(cmp.Or(m.opts.HandshakeTimeout, 5*time.Second))); err != nil {
		return nil, "", err
	}
	first := make([]byte, 1)
	if _, err := io.ReadFull(tcp, first); err != nil {
		return nil, "", err
	}
	if err := m.awaitAdmission(tcp); err != nil {
		return nil, "", err
	}
	conn = &peekedConn{Conn: tcp, peeked: first}
	var peer *tls.ConnectionState
	if first[0] == tlsHandshakeRecord {
		if conn, peer, err = m.startTLS(conn); err != nil {
			return nil, "", err
		}
	}
	var greeting hello
	if err := readHandshake(conn, &greeting); err != nil {
		return nil, "", err
	}
	m.noteAdmission(tcp, &admission{greeting, peer}) // before the check, so that a concurrent Readmit cannot miss it
	if refusal := cmp.Or(m.excess(tcp), m.admit(greeting, peer)); refusal != nil {
		return nil, "", errors.Join(refusal, writeHandshake(conn, welcome{Refusal: refusal.Error()}))
	}
	if err := writeHandshake(conn, welcome{}); err != nil {
		return nil, "", err
	}
	return conn, greeting.Protocol, tcp.SetDeadline(time.Time{})
}

func (m *Mux) startTLS(conn net.Conn) (net.Conn, *tls.ConnectionState, error) {
	var config *tls.Config
	if m.opts.TLS != nil {
		config = m.opts.TLS()
	}
	if config == nil {
		return nil, nil, errors.New("the peer wants TLS, and this server has no certificate")
	}
	secure := tls.Server(conn, config)
	if err := secure.Handshake(); err != nil {
		return nil, nil, err
	}
	return secure, new(secure.ConnectionState()), nil
}

func (m *Mux) excess(tcp net.Conn) error {
	if m.opts.Excess == nil {
		return nil
	}
	return m.opts.Excess(tcp)
}

func (m *Mux) admit(greeting hello, peer *tls.ConnectionState) error {
	if m.opts.Admit != nil {
		if err := m.opts.Admit(greeting.Protocol, peer); err != nil {
			return err
		}
	}
	if greeting.Datacenter != m.opts.Datacenter {
		return fmt.Errorf("this server is in datacenter %q, not %q", m.opts.Datacenter, greeting.Datacenter)
	}
	if own := m.opts.ClusterID(); own != "" && greeting.ClusterID != "" && own != greeting.ClusterID {
		return fmt.Errorf("this server belongs to cluster %s, not %q", own, greeting.ClusterID)
	}
	if m.handlers[greeting.Protocol] == nil {
		return fmt.Errorf("protocol %q is unknown to this server", greeting.Protocol)
	}
	return nil
}

// peekedConn gives back bytes that were read to see what a connection is.
type peekedConn struct {
	net.Conn
	peeked []byte
}

func (c *peekedConn) Read(p []byte) (int, error) {
	if len(c.peeked) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.peeked)
	c.peeked = c.peeked[n:]
	return n, nil
}

package proxy

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
)

var errNoStream = errors.New("the upstream takes no HTTP/2 request")

// An http2Pool holds an endpoint's HTTP/2 connections. It opens another only when all are full.
type http2Pool struct {
	// freed wakes one pending request when a stream may have become free. That wakes the next.
	freed chan struct{}

	mu      sync.Mutex
	conns   []*http2Conn
	dialing *http2Conn
	retired bool
}

// An http2Conn begins as an attempt to connect, which the requests that wait for it share.
type http2Conn struct {
	// The next three fields are set once dialed is closed.
	dialed chan struct{}
	*http.ClientConn
	lease lease
	err   error

	// release gives up its place under MaxConnections. It may be called again.
	release       func()
	used, retired atomic.Bool
}

// reserve returns a connection with a stream kept for one request. If all are full and the
// cluster may open no more, it waits as a pending request.
func (p *http2Pool) reserve(ctx context.Context, c *cluster, e *endpoint) (*http.ClientConn, error) {
	places, pending := c.limits.http2Connections, false
	var last *http2Conn
	for useless := 0; ; {
		conn, dialing := p.reserveOrDial(c, e)
		if conn != nil {
			return conn, nil
		}
		// Other requests may fill a new connection first. Only one that served nobody is a failure.
		if last != nil && !last.used.Load() {
			if useless++; useless == maxConnectAttempts {
				return nil, connectError{errNoStream}
			}
		}
		if last = dialing; dialing != nil {
			if err := dialing.await(ctx); err != nil {
				return nil, err
			}
			continue
		}
		if !pending {
			if f := c.limits.pending.tryAcquire(); f != nil {
				return nil, f
			}
			pending = true
			defer p.wake()
			defer c.limits.pending.release()
		}
		select {
		case <-p.freed:
		case places.taken <- struct{}{}:
			p.mu.Lock()
			p.startDial(c, e, places.release)
			p.mu.Unlock()
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (p *http2Pool) wake() {
	select {
	case p.freed <- struct{}{}:
	default:
	}
}

// reserveOrDial returns a connection, or one to wait for, or neither if MaxConnections forbids it.
func (p *http2Pool) reserveOrDial(c *cluster, e *endpoint) (_ *http.ClientConn, dialing *http2Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns = slices.DeleteFunc(p.conns, func(conn *http2Conn) bool {
		if e.proxy.isOver(conn.lease) {
			conn.retire()
			return true
		}
		return conn.Err() != nil
	})
	for _, conn := range p.conns {
		if conn.Reserve() == nil {
			conn.used.Store(true)
			if p.retired {
				conn.retire()
			}
			return conn.ClientConn, nil
		}
	}
	switch places := c.limits.http2Connections; {
	case p.dialing != nil:
	case places.tryAcquire() == nil:
		p.startDial(c, e, places.release)
	case len(p.conns) == 0: // other endpoints may keep their places for ever
		p.startDial(c, e, func() {})
	}
	return nil, p.dialing
}

// startDial is called with the lock held, and takes over the place that release gives up.
func (p *http2Pool) startDial(c *cluster, e *endpoint, release func()) {
	if p.dialing != nil {
		release()
		return
	}
	p.dialing = &http2Conn{dialed: make(chan struct{}), release: sync.OnceFunc(release)}
	go p.dial(p.dialing, c, e)
}

func (p *http2Pool) dial(conn *http2Conn, c *cluster, e *endpoint) {
	defer close(conn.dialed)
	transport := &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			rootRemovals := e.proxy.rootRemovals.Load()
			s, err := e.dial(ctx, c.ConnectTimeout, alpnHTTP2)
			conn.lease = newLease(s, rootRemovals)
			return s, err
		},
		DisableCompression:     true,
		IdleConnTimeout:        idleConnTimeout,
		MaxResponseHeaderBytes: defaultMaxHeaderBytes,
	}
	transport.Protocols, transport.HTTP2 = bareHTTP2()
	conn.ClientConn, conn.err = transport.NewClientConn(context.Background(), "http", "upstream:80") // DialContext ignores the address

	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.wake()
	p.dialing = nil
	if conn.err != nil {
		conn.release()
		return
	}
	conn.SetStateHook(func(*http.ClientConn) {
		conn.settle()
		p.wake()
	})
	conn.settle()
	p.conns = append(p.conns, conn)
}

// retire closes each connection once its requests are over.
func (p *http2Pool) retire() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.retired = true
	for _, conn := range p.conns {
		conn.retire()
	}
}

func (conn *http2Conn) await(ctx context.Context) error {
	select {
	case <-conn.dialed:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if conn.err != nil {
		return connectError{conn.err}
	}
	return nil
}

func (conn *http2Conn) retire() {
	conn.retired.Store(true)
	conn.settle()
}

// settle frees the place of a closed connection, and closes a retired one that is idle.
func (conn *http2Conn) settle() {
	switch {
	case conn.Err() != nil:
		conn.release()
	case conn.retired.Load() && conn.InFlight() == 0:
		go conn.Close()
	}
}

package proxy

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

var errNoStream = errors.New("the upstream takes no HTTP/2 request")

// An http2Pool holds an endpoint's HTTP/2 connections. It opens another only when all are full.
type http2Pool struct {
	mu      sync.Mutex
	conns   []*http.ClientConn
	dialing *http2Dial
	retired bool
}

// An http2Dial is an attempt to connect, which the requests that wait for it share.
type http2Dial struct {
	done chan struct{}
	err  error
}

// reserve returns a connection with a place kept for one request.
func (p *http2Pool) reserve(ctx context.Context, e *endpoint, timeout time.Duration) (*http.ClientConn, error) {
	// A new connection may be full, or closed, before this request has its turn.
	for range maxConnectAttempts {
		conn, dial := p.reserveOrDial(e, timeout)
		if conn != nil {
			return conn, nil
		}
		select {
		case <-dial.done:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		if dial.err != nil {
			return nil, dial.err
		}
	}
	return nil, connectError{errNoStream}
}

func (p *http2Pool) reserveOrDial(e *endpoint, timeout time.Duration) (*http.ClientConn, *http2Dial) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns = slices.DeleteFunc(p.conns, func(conn *http.ClientConn) bool { return conn.Err() != nil })
	for _, conn := range p.conns {
		if conn.Reserve() == nil {
			if p.retired {
				closeWhenIdle(conn)
			}
			return conn, nil
		}
	}
	if p.dialing == nil {
		p.dialing = &http2Dial{done: make(chan struct{})}
		go p.dial(p.dialing, e, timeout)
	}
	return nil, p.dialing
}

func (p *http2Pool) dial(dial *http2Dial, e *endpoint, timeout time.Duration) {
	defer close(dial.done)
	transport := &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return e.dial(ctx, timeout, alpnHTTP2)
		},
		DisableCompression:     true,
		IdleConnTimeout:        idleConnTimeout,
		MaxResponseHeaderBytes: defaultMaxHeaderBytes,
	}
	transport.Protocols, transport.HTTP2 = bareHTTP2()
	conn, err := transport.NewClientConn(context.Background(), "http", "upstream:80") // DialContext ignores the address

	p.mu.Lock()
	defer p.mu.Unlock()
	p.dialing = nil
	if err != nil {
		dial.err = connectError{err}
		return
	}
	p.conns = append(p.conns, conn)
}

// retire closes each connection once its requests are over.
func (p *http2Pool) retire() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.retired = true
	for _, conn := range p.conns {
		closeWhenIdle(conn)
	}
}

func closeWhenIdle(conn *http.ClientConn) {
	check := func(conn *http.ClientConn) {
		if conn.InFlight() == 0 && conn.Err() == nil {
			go conn.Close()
		}
	}
	conn.SetStateHook(check)
	check(conn)
}

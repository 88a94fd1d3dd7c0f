package proxy

import (
	"slices"
	"sync"
	"time"
)

const (
	// maxIdleConns bounds the idle HTTP/1 connections to one endpoint.
	maxIdleConns = 256
	// idleConnTimeout is how long one is kept.
	idleConnTimeout = time.Minute
)

// An http1Pool holds an endpoint's idle connections, the longest idle first.
type http1Pool struct {
	mu      sync.Mutex
	idle    []*http1Conn
	sweeper *time.Timer // set while there may be any
	retired bool
}

// take returns a connection that is open and has nothing to say, or nil. No goroutine reads an idle
// connection, so this is where a close is noticed, or stray bytes that would pass for the response.
func (p *http1Pool) take(proxy *Proxy) *http1Conn {
	for {
		c := p.pop()
		if c == nil {
			return nil
		}
		c.stream.socket.noWait = true
		_, err := c.in.Peek(1)
		c.stream.socket.noWait = false
		if err == errWouldBlock && !proxy.isOver(c.lease) { //nolint:errorlint // it is not wrapped
			c.reused = true
			return c
		}
		c.stream.socket.Close()
	}
}

func (p *http1Pool) pop() *http1Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.idle) - 1
	if last < 0 {
		return nil
	}
	c := p.idle[last]
	p.idle[last], p.idle = nil, p.idle[:last]
	return c
}

func (p *http1Pool) put(c *http1Conn) {
	c.idleSince = now()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.retired || len(p.idle) >= maxIdleConns {
		c.stream.socket.Close()
		return
	}
	p.idle = append(p.idle, c)
	if p.sweeper == nil {
		p.sweeper = time.AfterFunc(idleConnTimeout, p.sweep)
	}
}

func (p *http1Pool) sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	at := now()
	p.idle = slices.DeleteFunc(p.idle, func(c *http1Conn) bool {
		expired := p.retired || at-c.idleSince >= idleConnTimeout
		if expired {
			c.stream.socket.Close()
		}
		return expired
	})
	if p.sweeper != nil {
		p.sweeper.Stop()
		p.sweeper = nil
	}
	if len(p.idle) > 0 {
		p.sweeper = time.AfterFunc(idleConnTimeout/4, p.sweep)
	}
}

// retire closes the idle connections, and each other one when its exchange is over.
func (p *http1Pool) retire() {
	p.mu.Lock()
	p.retired = true
	p.mu.Unlock()
	p.sweep()
}

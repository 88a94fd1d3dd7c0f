package rpc

import (
	"context"
	"errors"
	"sync"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/model"
	"muster/internal/op"
)

// redialPause is how long callers get a failed dial's error before the next dial.
const redialPause = 250 * time.Millisecond

// destination is a server's RPC address, and the datacenter it should be in.
type destination struct{ datacenter, addr string }

// A pool keeps one connection to each server in use.
type pool struct {
	dialer *Dialer
	ctx    context.Context
	close  context.CancelCauseFunc
	fleet  fleetSize
	// inServer is set in a server. Servers are few, so they need not pace themselves as a fleet does.
	inServer bool

	mu    sync.Mutex
	dials map[destination]*dial
}

// A dial is one attempt to connect, shared by all callers that want that server.
type dial struct {
	done chan struct{}
	conn *clientConn
	err  error
}

var errShutdown = errors.New("the agent is shutting down")

func newPool(dialer *Dialer) *pool {
	p := &pool{dialer: dialer, dials: map[destination]*dial{}}
	p.ctx, p.close = context.WithCancelCause(context.Background())
	return p
}

// connect returns the dial to a server, and starts one if there is none.
func (p *pool) connect(to destination) *dial {
	p.mu.Lock()
	defer p.mu.Unlock()
	d := p.dials[to]
	if d == nil {
		d = &dial{done: make(chan struct{})}
		p.dials[to] = d
		go p.run(to, d)
	}
	return d
}

// call sends a request to a server. It fails with model.ErrUnreachable if it was never sent.
func (p *pool) call(ctx context.Context, to destination, request Request) (Reply, error) {
	if upload, streamed := request.Body.(op.Upload); streamed {
		return p.stream(ctx, to, request, upload)
	}
	d := p.connect(to)
	if err := d.wait(ctx, to); err != nil {
		return Reply{}, err
	}
	return d.conn.call(ctx, request)
}

// open returns the connection, or nil if it has not been made or has ended.
func (d *dial) open() *clientConn {
	select {
	case <-d.done:
		if d.err == nil && !d.conn.closed() {
			return d.conn
		}
	default:
	}
	return nil
}

// wait returns once the connection is open, or with model.ErrUnreachable.
func (d *dial) wait(ctx context.Context, to destination) error {
	if d.open() != nil {
		return nil
	}
	select {
	case <-d.done:
	case <-ctx.Done():
		return model.ErrUnreachable.Errorf("stopped waiting for server %s: %w", to.addr, context.Cause(ctx))
	}
	if d.err == nil && d.conn.closed() {
		return model.ErrUnreachable.Errorf("lost the connection to server %s", to.addr)
	}
	return d.err
}

// fleetOf returns where to keep what a server says of its fleet, or nil if it does not apply.
func (p *pool) fleetOf(to destination) *fleetSize {
	if p.inServer || to.datacenter != p.dialer.Datacenter {
		return nil
	}
	return &p.fleet
}

// run makes a connection and keeps it in the pool for as long as it lasts.
func (p *pool) run(to destination, d *dial) {
	conn, err := p.dialer.Dial(p.ctx, to.datacenter, to.addr, Protocol)
	d.err = err
	if err == nil {
		d.conn = newClientConn(conn, to.addr, p.fleetOf(to))
	}
	close(d.done)

	if err != nil {
		pace.Sleep(p.ctx, redialPause)
	} else {
		stop := context.AfterFunc(p.ctx, func() { d.conn.link.close(errShutdown) })
		d.conn.keepAlive()
		stop()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.dials, to)
}

package rpc

import (
	"context"
	"sync"
)

// A serverCall is one open request. It is either running on a worker, or parked.
type serverCall struct {
	conn     *serverConn
	number   uint64
	maxReply int64
	held     reservation
	light    bool // see maxLightCalls
	ctx      context.Context
	cancel   context.CancelFunc
	parked   Parked

	mu      sync.Mutex
	running bool // it stays set once the call has ended, so that a late wake does nothing
	woken   bool // while it was running
}

func (c *serverCall) serve(request Request) {
	if request.Wait > 0 {
		request.Wake = c.wake
	}
	reply, err := c.conn.handler.Serve(c.ctx, request)
	if reply.Parked == nil {
		c.finish(reply, err)
		return
	}
	c.parked = reply.Parked
	if c.light {
		c.held.shrinkToParked()
	}
	if !c.park() {
		c.resume()
	}
}

func (c *serverCall) resume() {
	for c.ctx.Err() == nil {
		reply, answered, err := c.parked.Resume(c.ctx)
		if answered {
			c.parked.Close()
			c.finish(reply, err)
			return
		}
		if c.park() {
			return
		}
	}
	c.parked.Close()
	c.conn.end(c)
}

// park gives up the worker. It reports false if the call was woken meanwhile, and must look again.
func (c *serverCall) park() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running, c.woken = c.woken, false
	if !c.running {
		c.conn.running.Add(-1)
	}
	return !c.running
}

func (c *serverCall) wake() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running {
		c.woken = true
		return
	}
	c.running = true
	c.conn.running.Add(1)
	c.conn.workers.enqueue(c.resume)
}

// abandon ends a call whose sender no longer waits for it.
func (c *serverCall) abandon() {
	c.cancel()
	c.wake()
}

func (c *serverCall) finish(reply Reply, err error) {
	if c.ctx.Err() == nil {
		alone := c.conn.running.Load() == 1
		c.conn.reply(c.ctx, c.number, sizeReply(reply, err, c.maxReply), alone)
	}
	c.conn.end(c)
}

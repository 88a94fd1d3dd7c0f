package rpc

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"muster/internal/model"
	"muster/internal/op"
)

// RouterOptions configure a Router.
type RouterOptions struct {
	Dialer *Dialer
	LAN    Membership
	WAN    Membership // nil on a client, which reaches other datacenters through its servers
	// Node is this agent's name, which its writes carry.
	Node string
	// HoldTimeout is how long a request waits out an election or a lost server.
	HoldTimeout time.Duration
	// Admit may refuse a request before its first attempt. It may be nil.
	Admit func() error
	// ReadTimeout is how long a client gives a server to answer a read, beyond the
	// wait that it asks for. Zero is for ever.
	ReadTimeout time.Duration
}

// Router gets an agent's requests to a server that can answer them.
type Router struct {
	datacenter  string
	node        string
	holdTimeout time.Duration
	admit       func() error
	readTimeout time.Duration
	pool        *pool
	confirmer   confirmer
	lan, wan    *directory
	local       Handler
	leader      atomic.Pointer[string] // the leader's address, as a follower last reported it
	outages     sync.Map               // by datacenter: the time.Time at which none of its servers was reached
	writes      *writeIDs
	slot        float64 // where in each round of retries this agent's turn is, from 0 to 1
	setbacks    setbacks
}

// NewRouter returns a Router that connects as it needs to.
func NewRouter(opts RouterOptions) *Router {
	r := &Router{
		datacenter:  opts.Dialer.Datacenter,
		node:        opts.Node,
		holdTimeout: opts.HoldTimeout,
		admit:       opts.Admit,
		readTimeout: opts.ReadTimeout,
		pool:        newPool(opts.Dialer),
		lan:         newDirectory(opts.LAN),
		writes:      newWriteIDs(),
		slot:        rand.Float64(),
	}
	if opts.WAN != nil {
		r.wan = newDirectory(opts.WAN)
	}
	return r
}

// SetLocal makes a server's own requests start at its own handler, in process.
// Call it before the first request.
func (r *Router) SetLocal(handler Handler) { r.local, r.pool.inServer = handler, true }

// Datacenter returns the agent's own datacenter.
func (r *Router) Datacenter() string { return r.datacenter }

// Nearest returns the address of the server that a stale read would go to, or "".
func (r *Router) Nearest() string {
	if servers := r.lan.ranked(r.datacenter); len(servers) > 0 {
		return servers[0].addr
	}
	return ""
}

// Close ends the connections, and the calls on them.
func (r *Router) Close() { r.pool.close(errShutdown) }

// attempt sends a request once.
func (r *Router) attempt(ctx context.Context, info op.Info, request Request) (Reply, error) {
	if r.local != nil {
		return r.local.Serve(ctx, request)
	}
	servers := r.lan.ranked(r.datacenter)
	if len(servers) == 0 {
		return Reply{}, ErrNoServers
	}
	to := destination{r.datacenter, servers[0].addr}
	sameDatacenter := request.Datacenter == ""
	hint := r.leader.Load()
	if hint != nil && sameDatacenter && NeedsLeader(info, request.Mode) && inLatestEpoch(servers, *hint) {
		to.addr = *hint
	}

	attempt := ctx
	// A download goes on after this attempt, and has a timeout of its own.
	if _, streamed := request.Body.(op.Upload); info.ReadOnly && r.readTimeout > 0 && !streamed {
		var cancel context.CancelFunc
		attempt, cancel = context.WithTimeoutCause(ctx, request.Wait+r.readTimeout, errReadTimeout)
		defer cancel()
	}
	reply, err := r.pool.call(attempt, to, request)
	// Use the outcome to choose better next time.
	switch {
	case ctx.Err() != nil: // the caller gave up, which says nothing of the server
	case !sameDatacenter && reply.Err != nil: // this server answered, with another datacenter's error
	case Transient(err) || err == nil && sameDatacenter && !reply.KnownLeader:
		unreachable := err != nil && reply.Err == nil // no answer came, not even an error
		r.lan.demote(to, unreachable)
		if hint != nil && *hint == to.addr {
			r.leader.CompareAndSwap(hint, nil)
		}
	case sameDatacenter && reply.Leader != "" && !r.lan.recentlyUnreachable(reply.Leader):
		r.leader.Store(&reply.Leader)
	}
	return reply, err
}

var errReadTimeout = errors.New("limits.rpc_client_timeout has passed")

// ErrNoServers means that gossip knows of no server yet. Clients match Consul's text.
var ErrNoServers = model.ErrUnreachable.Errorf("No known Consul servers")

// inLatestEpoch reports whether addr is a live server that has been through as many
// recoveries as the best one. A leader from before a recovery must not be used.
func inLatestEpoch(servers []candidate, addr string) bool {
	return slices.ContainsFunc(servers, func(c candidate) bool {
		return c.addr == addr && c.alive && c.epoch >= servers[0].epoch
	})
}

// NeedsLeader reports whether only the leader may serve an operation in a mode.
func NeedsLeader(info op.Info, mode Mode) bool {
	return !info.AnyServer && (!info.ReadOnly || mode != Stale)
}

// Transient reports whether another server, or the same one later, may do better.
func Transient(err error) bool {
	return errors.Is(err, model.ErrNoLeader) || errors.Is(err, model.ErrUnreachable) || errors.Is(err, model.ErrUncertain)
}

// Forward sends a request, once, to one server of this datacenter.
func (r *Router) Forward(ctx context.Context, addr string, request Request) (Reply, error) {
	return r.pool.call(ctx, destination{r.datacenter, addr}, request)
}

// Dial opens a connection of another protocol to any server of this datacenter.
func (r *Router) Dial(ctx context.Context, protocol string) (conn net.Conn, err error) {
	err = ErrNoServers
	for _, server := range r.lan.ranked(r.datacenter) {
		if conn, err = r.pool.dialer.Dial(ctx, r.datacenter, server.addr, protocol); err == nil {
			break
		}
	}
	return conn, err
}

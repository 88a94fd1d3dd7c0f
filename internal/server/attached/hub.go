// Package attached is the servers' side of clients that do not gossip (package attach).
//
// A server hosts the clients that have attached to it (host.go). Heartbeats go no further
// than that. When it starts or stops hearing a client, it tells every other server, on a
// connection of its own to each (feed.go). So every server has the whole roll (roll.go),
// and the leader's is the one that reaches the catalog. Probes and keyring requests go
// the other way on the same connections (ask.go).
//
// This package does the I/O. When a client has failed is decided by lifecycle.Roll.
package attached

import (
	"context"
	"log/slog"
	"net"
	"reflect"
	"slices"
	"sync"
	"time"

	"muster/internal/gossip"
	"muster/internal/gossip/attach"
	"muster/internal/model"
	"muster/internal/server/lifecycle"
	"muster/internal/state"
)

// PeerProtocol names the connections on which servers tell each other of their clients.
const PeerProtocol = "attach-peer/1"

// Options configure a Hub.
type Options struct {
	Store *state.Store
	// Dial connects to another server of this cluster.
	Dial      func(ctx context.Context, addr, protocol string) (net.Conn, error)
	Leading   func() bool
	HasLeader func() bool
	ReapAfter time.Duration // reconnect_timeout
	Logger    *slog.Logger
}

// A Hub serves attached clients on one server.
type Hub struct {
	opts Options
	log  *slog.Logger
	lan  *gossip.Pool

	greetings greetings

	// mu guards the clients of this server, and the news of them.
	mu          sync.Mutex
	clients     map[model.Boot]*client
	servers     attach.Servers  // as last sent to them
	serversSeen <-chan struct{} // closed when gossip may have others
	events      []firedEvent
	relay

	// rollMu guards what all servers have said. It may be taken while holding mu.
	rollMu     sync.Mutex
	roll       *lifecycle.Roll
	peers      map[lifecycle.Holder]*attach.Link
	lastHolder lifecycle.Holder
	sparing    bool
	counted    lifecycle.Census
	countedAt  time.Time
	tickNow    chan struct{}
	changed    chan struct{} // for the leader's duty
}

// New returns a hub that takes gossip's events at once, and needs SetPool for all else.
func New(opts Options) *Hub {
	return &Hub{
		opts: opts, log: opts.Logger,
		clients: map[model.Boot]*client{},
		relay:   relay{feeds: map[*feed]bool{}, wanted: make(chan struct{}), progress: make(chan struct{})},
		roll:    lifecycle.NewRoll(opts.ReapAfter),
		peers:   map[lifecycle.Holder]*attach.Link{},
		tickNow: make(chan struct{}, 1),
		changed: make(chan struct{}, 1),
	}
}

// SetPool gives the hub this server's LAN pool.
func (h *Hub) SetPool(lan *gossip.Pool) { h.lan = lan }

// Run keeps the roll, and feeds the other servers, until ctx ends. Until a client comes to
// this server there is nothing to tell them, and it makes no connection.
func (h *Hub) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { h.keepRoll(ctx) })
	select {
	case <-h.wanted:
	case <-ctx.Done():
		return
	}
	feeds := map[feedTarget]context.CancelFunc{}
	for ctx.Err() == nil {
		changed := h.lan.Changed()
		targets := feedTargets(h.refreshServers())
		for target, stop := range feeds {
			if !slices.Contains(targets, target) {
				stop()
				delete(feeds, target)
			}
		}
		for _, target := range targets {
			if feeds[target] == nil {
				feeding, stop := context.WithCancel(ctx)
				feeds[target] = stop
				running.Go(func() { h.keepFeeding(feeding, target.addr) })
			}
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// refreshServers reads the servers from gossip, and sends them to the clients if they have changed.
func (h *Hub) refreshServers() attach.Servers {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.serversSeen != nil {
		select {
		case <-h.serversSeen:
		default:
			return h.servers
		}
	}
	h.serversSeen = h.lan.Changed()
	servers := attach.Servers{Self: h.lan.Self()}
	for _, m := range h.lan.All() {
		if m.Server != nil {
			servers.Members = append(servers.Members, m)
		}
	}
	if !reflect.DeepEqual(servers, h.servers) {
		h.servers = servers
		h.broadcast(attach.NewFrame(attach.KindServers, servers))
	}
	return servers
}

// broadcast sends a frame to every client of this server. The caller holds mu.
func (h *Hub) broadcast(frame attach.Frame) {
	for _, c := range h.clients {
		if h.checkKey(c) {
			c.Send(frame)
		}
	}
}

type firedEvent struct {
	frame attach.Frame
	at    time.Time
}

// OnEvent passes a user event to this server's clients, and keeps it for those that are
// on their way here. Each applies the event's filters itself.
func (h *Hub) OnEvent(event model.Event) {
	frame := attach.NewFrame(attach.KindEvent, event)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.events = append(h.events[max(0, len(h.events)+1-gossip.KeptEvents):], firedEvent{frame, time.Now()})
	h.broadcast(frame)
}

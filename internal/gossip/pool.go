package gossip

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/hashicorp/serf/serf"

	"muster/internal/model"
)

// Options configure a Pool.
type Options struct {
	// Self is what to advertise. Port 0 in its address stands for the port bound.
	Self model.Member
	Bind netip.AddrPort
	WAN  bool
	// AllowedNetworks, if there are any, are the only ones that members may be in.
	AllowedNetworks []netip.Prefix

	Timing Timing
	// ReconnectTimeout is how long to remember a member that failed or left,
	// unless it advertised a timeout of its own.
	ReconnectTimeout   time.Duration
	Encryption         Encryption
	DisableCoordinates bool

	// SaveClusterID is called when a client takes the ID of its servers, and with "" when it leaves.
	SaveClusterID func(id string) error
	// ClustersFile keeps, for the WAN, which cluster each other datacenter is. It may be empty.
	ClustersFile string
	// RejoinAfterLeave keeps the saved cluster IDs when the agent leaves.
	RejoinAfterLeave bool
	// Predecessors lists the clusters that a server's cluster took over. It must not
	// block.
	Predecessors func() []string
	// Services lists this agent's services, for the filters of user events.
	Services func() []*model.Service
	// OnEvent gets every user event, whatever its filters, and OnPrune every boot that is
	// to be forgotten. They may be nil, and must not block.
	OnEvent func(model.Event)
	OnPrune func(model.Boot)

	Logger *slog.Logger
}

// Pool is this agent's membership of one gossip pool.
type Pool struct {
	opts      Options
	log       *slog.Logger
	serf      *serf.Serf
	transport *transport
	keys      *Keyring
	events    *EventLog
	refusals  refusalLog

	callers *lru.Cache[string, caller] // by node ID
	saved   savedClusters

	// savedOrigin is the origin of the addresses that the last run saved.
	savedOrigin origin
	joiningSoon atomic.Bool

	view      atomic.Pointer[memberView]
	announce  chan struct{} // the advertisement changed
	verifyNow chan struct{} // some boots need probing
	// recheckServers wakes the Joiner; see RecheckServers.
	recheckServers chan struct{}

	ctx    context.Context // ends at Close
	cancel context.CancelFunc
	tasks  sync.WaitGroup
	stopMu sync.Mutex // memberlist panics if Shutdown overtakes Leave
	keyMu  sync.Mutex // Serf confuses queries that start together

	// Serf calls in with its own locks held: never call Serf while holding mu.
	mu     sync.Mutex
	roster *roster
}

// New starts a pool whose only member is this agent.
func New(opts Options) (*Pool, error) {
	if own := opts.Self.Addr.Addr(); !opts.allows(own) {
		return nil, fmt.Errorf("the %s pool's allowed_cidrs must include this agent's own address, %s", poolName(opts.WAN), own)
	}
	keys, err := OpenKeyring(opts.Encryption, opts.Logger)
	if err != nil {
		return nil, err
	}
	p := &Pool{
		opts:           opts,
		log:            opts.Logger,
		keys:           keys,
		events:         NewEventLog(),
		announce:       make(chan struct{}, 1),
		verifyNow:      make(chan struct{}, 1),
		recheckServers: make(chan struct{}, 1),
	}
	p.callers, _ = lru.New[string, caller](maxCallers) // fails only for a size below 1
	p.ctx, p.cancel = context.WithCancel(context.Background())
	if err := p.start(); err != nil {
		p.cancel()
		return nil, fmt.Errorf("start %s gossip: %w", poolName(opts.WAN), err)
	}
	return p, nil
}

func (p *Pool) start() (err error) {
	if p.transport, err = listen(p); err != nil {
		return err
	}
	self := boot{Member: p.opts.Self, started: time.Now().UnixNano()}
	self.Status = model.MemberAlive
	if self.Addr.Port() == 0 {
		self.Addr = netip.AddrPortFrom(self.Addr.Addr(), uint16(p.transport.GetAutoBindPort()))
	}
	self.Addr = unmap(self.Addr)
	p.roster = newRoster(self, p.opts.ReconnectTimeout)
	p.saved.own, p.saved.remote = self.ClusterID, p.loadClusters()
	p.roster.chosen = maps.Clone(p.saved.remote)
	if p.saved.remote == nil {
		p.savedOrigin = fromOldRelease
	}
	p.view.Store(&memberView{self: self.Member, changed: make(chan struct{})})
	p.edit(func(*roster) {}) // publishes the first view
	p.tasks.Go(p.transport.accept)

	events := make(chan serf.Event, 256)
	if p.serf, err = p.createSerf(self, events); err != nil {
		_ = p.transport.Shutdown() // it never fails
		return err
	}
	p.tasks.Go(func() { p.handleSerfEvents(events) })
	p.tasks.Go(p.announceUpdates)
	p.tasks.Go(p.verifyBoots)
	p.tasks.Go(p.keepClustersSaved)
	return nil
}

// Close stops gossiping. Without a Leave first, peers see this agent fail.
func (p *Pool) Close() error {
	p.stopMu.Lock()
	defer p.stopMu.Unlock()
	err := p.serf.Shutdown()
	p.cancel()
	p.tasks.Wait()
	p.saveClusters()
	return err
}

// Members returns one member per node, this agent included, ordered by name.
// It leaves out members that wait for a name, and dead ones whose name or
// address a live one has taken. The slice is shared: do not change it.
func (p *Pool) Members() []model.Member { return p.view.Load().shown }

// All is like Members, but includes those that wait for a name, were replaced or were
// pruned.
func (p *Pool) All() []model.Member { return p.view.Load().all }

// Alive reports whether a boot is a live member.
func (p *Pool) Alive(id model.Boot) bool { return p.view.Load().alive(id) }

// Changed returns a channel that is closed at the next change to any member.
// Take it before reading the members, so that no change falls in between.
func (p *Pool) Changed() <-chan struct{} { return p.view.Load().changed }

// Self returns this agent as it advertises itself.
func (p *Pool) Self() model.Member { return p.view.Load().self }

// Update changes what this agent advertises. The change shows locally at once
// and spreads in the background. It must leave the boot and address alone.
func (p *Pool) Update(change func(*model.Member)) (err error) {
	p.edit(func(r *roster) {
		next := r.self
		if next.Server != nil {
			next.Server = new(*next.Server)
		}
		change(&next.Member)
		_, err = next.tags()
		if err == nil {
			r.self = next
		}
	})
	return err
}

// Stats returns the figures that `muster info` shows.
func (p *Pool) Stats() map[string]string {
	stats := p.serf.Stats()
	members := p.Members()
	count := map[model.MemberStatus]int{}
	for _, m := range members {
		count[m.Status]++
	}
	// Serf's own figures count boots, not nodes.
	stats["members"] = fmt.Sprint(len(members))
	stats["failed"] = fmt.Sprint(count[model.MemberFailed])
	stats["left"] = fmt.Sprint(count[model.MemberLeft])
	return stats
}

func poolName(wan bool) string {
	if wan {
		return "WAN"
	}
	return "LAN"
}

// unmap makes an IPv4 address compare equal however it was obtained.
func unmap(addr netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(addr.Addr().Unmap(), addr.Port())
}

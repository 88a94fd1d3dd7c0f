package attach

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"muster/internal/gossip"
	"muster/internal/lib/pace"
	"muster/internal/model"
)

// Options configure a Client.
type Options struct {
	// Self is who this agent is. The port of its address is serf_lan, which is not opened.
	Self model.Member
	// BootSecret is what Self's boot ID was made from.
	BootSecret string
	Keys       *gossip.Keyring
	// Join has the join list. Its PeersFile keeps the servers' RPC addresses.
	Join gossip.JoinOptions
	// RPCPort is where to look for a server at an address whose port is for gossip.
	RPCPort uint16
	// Dial connects to a server of this datacenter, whatever its cluster.
	Dial func(ctx context.Context, addr, protocol string) (net.Conn, error)
	// AsksForCertificate says that this agent gets its certificate from the servers.
	AsksForCertificate bool
	// SaveClusterID is called when the client takes the ID of its servers, and with "" when it leaves.
	SaveClusterID func(id string) error
	// Services lists this agent's services, for the filters of user events.
	Services func() []*model.Service
	Logger   *slog.Logger
}

// A Client keeps this agent attached to a server. It stands in for a LAN pool whose only
// other members are the servers.
type Client struct {
	opts    Options
	log     *slog.Logger
	started time.Time
	seed    maphash.Seed // gives each client its own order of servers
	clouds  *gossip.Clouds
	events  *gossip.EventLog
	asked   chan struct{}
	wake    chan struct{} // the attachment or the servers have changed
	view    atomic.Pointer[view]
	serving sync.WaitGroup // the goroutines of attachments
	lost    *attachment    // the last whose loss was logged; only Run uses it
	inLine  atomic.Int64   // attempts that a server has told to wait for their turn

	mu         sync.Mutex
	self       model.Member
	listed     []model.Member // the servers, as the latest one to say so lists them
	unlisted   []model.Member // known before, and missing from a list that may be incomplete
	remembered []netip.AddrPort
	current    *attachment
	previous   *attachment // open until current works
	closed     bool
	met        bool      // a server has let this agent in
	firstHeard time.Time // when a server first answered a heartbeat
	lastHeard  time.Time
	// crowd is Echo.Clients at its recent highest. It falls slowly, since a server that has
	// restarted counts few just when the whole fleet is on its way.
	crowd      int
	seenEvents []string
	outcomes   []gossip.Outcome
	refusals   []gossip.Refusal
	reported   map[string]gossip.Result // by target, as last logged
}

// view is what readers see at one moment.
type view struct {
	self    model.Member
	members []model.Member
	changed chan struct{}
}

// New returns a client, which does nothing until Run.
func New(opts Options) *Client {
	c := &Client{
		opts: opts, log: opts.Logger, started: time.Now(), seed: maphash.MakeSeed(),
		clouds: gossip.NewClouds(opts.Join.Discover), events: gossip.NewEventLog(),
		asked: make(chan struct{}), wake: make(chan struct{}, 1), self: opts.Self,
	}
	c.self.Status, c.self.Attached = model.MemberAlive, true
	c.remembered = c.loadServers()
	c.publish()
	return c
}

// publish shows readers the present members. The caller holds mu.
func (c *Client) publish() {
	members := slices.Concat(c.listed, c.unlisted, []model.Member{c.self})
	slices.SortFunc(members, func(a, b model.Member) int { return cmp.Compare(a.Name, b.Name) })
	if old := c.view.Swap(&view{c.self, members, make(chan struct{})}); old != nil {
		close(old.changed)
	}
}

// Self returns this agent as the servers list it.
func (c *Client) Self() model.Member { return c.view.Load().self }

// All returns this agent and the servers. The slice is shared: do not change it.
func (c *Client) All() []model.Member { return c.view.Load().members }

// Members is All.
func (c *Client) Members() []model.Member { return c.All() }

// Changed returns a channel that is closed at the next change to All.
func (c *Client) Changed() <-chan struct{} { return c.view.Load().changed }

// Update changes this agent's own entry. Only Waiting reaches the servers.
func (c *Client) Update(change func(*model.Member)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.self)
	c.publish()
	if c.current != nil {
		pace.Nudge(c.current.beatNow)
	}
	return nil
}

// Events is gossip.Pool.Events.
func (c *Client) Events() ([]model.Event, <-chan struct{}) { return c.events.List() }

// Keys returns the gossip keys, the primary first.
func (c *Client) Keys() [][]byte { return c.opts.Keys.Keys() }

// Coordinate returns nil, since coordinates come of gossip's pings.
func (*Client) Coordinate(model.Boot) *model.Coordinate { return nil }

// Answers reports whether a server is running. This agent cannot ask its gossip port, so
// it goes by the word of the server that it is attached to.
func (c *Client) Answers(_ context.Context, m model.Member) bool {
	return m.Status == model.MemberAlive && c.attachment().healthy()
}

// Asked is closed once the first attempt to attach has ended.
func (c *Client) Asked() <-chan struct{} { return c.asked }

// Outcomes returns what the join list did when it was last needed.
func (c *Client) Outcomes() []gossip.Outcome {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.outcomes
}

// Refusals returns why servers have refused this agent, unless one has let it in since.
func (c *Client) Refusals() []gossip.Refusal {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.refusals
}

// Stats returns the figures that `muster info` shows.
func (c *Client) Stats() map[string]string {
	stats := map[string]string{"gossip": "false", "attached_to": "", "encrypted": fmt.Sprint(len(c.Keys()) > 0)}
	if at := c.attachment(); at.healthy() {
		stats["attached_to"] = at.server.Name
	}
	return stats
}

func (c *Client) attachment() *attachment {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.current
}

// leaveTimeout bounds Leave, as gossip's is bounded.
const leaveTimeout = 3 * time.Second

// Leave tells the servers that this agent is going on purpose.
func (c *Client) Leave() error {
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	err := errors.New("it is attached to no server")
	for told := false; !told && len(c.All()) > 1 && ctx.Err() == nil; {
		if at := c.attachment(); at.healthy() {
			err = c.depart(ctx, at)
			told = err == nil
		}
		if !told {
			pace.Sleep(ctx, 50*time.Millisecond) // Run may be about to attach
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.self.Status = model.MemberLeft
	c.publish()
	if !c.opts.Join.RejoinAfterLeave {
		c.saveCluster("")
		c.saveServers(nil)
	}
	if !c.met {
		return nil
	}
	return err
}

func (c *Client) depart(ctx context.Context, at *attachment) error {
	at.leaving.Store(true)
	return at.Call(ctx, KindLeave, nil, new(Echo))
}

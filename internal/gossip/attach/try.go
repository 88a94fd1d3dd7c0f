package attach

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"time"

	"muster/internal/gossip"
	"muster/internal/lib/pace"
	"muster/internal/model"
)

// HandshakeTimeout bounds the proofs, the Hello and the Welcome together.
const HandshakeTimeout = 5 * time.Second

// The texts of the server port's refusals, which are the same in every release.
const (
	refusedText = "it refused the connection"
	unknownText = "is unknown to this server"
)

// defaultGossipPort is never a server's RPC port in a join list.
const defaultGossipPort = 8301

var errOldServer = errors.New("this server runs Muster 0.1, which takes only clients that gossip: upgrade every server, or remove gossip_lan.enabled = false")

// tryJoinAddress tries an address of a join list. Its port may be a server's RPC port, or
// the gossip port of any agent, and a gossip port may be closed to this client.
//
// For the usual gossip port, the server is first looked for at ports.server of the same
// host. Any other port is taken at its word first, since a host with unusual ports may
// run several clusters.
func (c *Client) tryJoinAddress(ctx context.Context, o gossip.Outcome) attempt {
	rpc := o
	rpc.Addr = netip.AddrPortFrom(o.Addr.Addr(), c.opts.RPCPort)
	atRPCPort := func() attempt { return c.tryServer(ctx, rpc) }
	asRPCPort := func() attempt { return c.tryServer(ctx, o) }
	asGossipPort := func() attempt { return c.tryThroughGossip(ctx, o) }

	ways := []func() attempt{asRPCPort, asGossipPort, atRPCPort}
	switch o.Addr.Port() {
	case c.opts.RPCPort:
		ways = []func() attempt{asRPCPort}
	case defaultGossipPort, c.opts.Self.Addr.Port():
		ways = []func() attempt{atRPCPort, asGossipPort}
	}
	var reasons []string
	for _, way := range ways {
		a := way()
		if a.Result != gossip.Unreachable || a.throughGossip {
			return a
		}
		if !slices.Contains(reasons, a.Reason) {
			reasons = append(reasons, a.Reason)
		}
	}
	o.Result, o.Reason = gossip.Unreachable, strings.Join(reasons, ", and ")
	return attempt{Outcome: o}
}

// tryThroughGossip asks an agent that gossips where the servers are, and tries those.
func (c *Client) tryThroughGossip(ctx context.Context, o gossip.Outcome) attempt {
	servers, err := gossip.AskForServers(ctx, o.Addr, c.opts.Keys, c.Self())
	if gossip.IsRefusal(err) {
		return refused(o, err)
	}
	if err != nil {
		return unreachable(o, err)
	}
	var a attempt
	for _, i := range rand.Perm(len(servers)) {
		a = c.tryServer(ctx, gossip.Outcome{Target: o.Target, Addr: servers[i]})
		if a.Result != gossip.Unreachable {
			break
		}
	}
	a.throughGossip = true
	return a
}

// tryServer asks the server at an RPC address to let this agent in.
func (c *Client) tryServer(ctx context.Context, o gossip.Outcome) attempt {
	// An agent with no certificate yet can only learn where the servers are. It then asks
	// them for one, and attaches at a later attempt.
	if c.opts.AsksForCertificate && !c.hasMet() {
		if a := c.find(ctx, o); !a.turnedAway {
			return a
		}
	}
	a := c.greet(ctx, o, Protocol)
	if c.opts.AsksForCertificate && a.turnedAway && !c.hasMet() {
		a.Reason += "; a client without gossip gets its certificate only from servers that run 0.2 or later, with auto_encrypt.allow_tls"
		a.refusal.Reason = a.Reason
	}
	// Its certificate may have expired, or be of a cluster that is gone.
	if c.opts.AsksForCertificate && a.turnedAway && c.hasMet() {
		if found := c.find(ctx, o); found.Result == gossip.Refused && !found.turnedAway {
			return found
		}
	}
	return a
}

func (c *Client) find(ctx context.Context, o gossip.Outcome) attempt {
	a := c.greet(ctx, o, FindProtocol)
	if a.at == nil {
		return a
	}
	defer a.at.discard()
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.learn(a.at.servers, false); err != nil {
		return refused(o, err)
	}
	return attempt{Outcome: a.Outcome}
}

func (c *Client) greet(ctx context.Context, o gossip.Outcome, protocol string) attempt {
	conn, err := c.opts.Dial(ctx, o.Addr.String(), protocol)
	if err != nil {
		return notConnected(o, err)
	}
	turn, err := ReadTurn(ctx, conn)
	if turn == TurnWait {
		c.inLine.Add(1)
		defer c.inLine.Add(-1)
		err = c.waitInLine(ctx, conn)
	}
	if err != nil {
		conn.Close()
		return unreachable(o, err)
	}
	ctx, cancel := pace.WithPeerTimeout(ctx, HandshakeTimeout)
	defer cancel()
	link, err := Open(ctx, conn, c.opts.Keys)
	if errors.Is(err, ErrNoKey) || errors.Is(err, ErrWrongKey) {
		return refused(o, err)
	}
	if err != nil {
		return unreachable(o, err)
	}
	welcome, err := c.sayHello(ctx, link)
	if err != nil {
		link.Close(err)
		if link.serverHasKey && len(c.Keys()) == 0 {
			return refused(o, ErrNoKey)
		}
		return unreachable(o, err)
	}
	o.Peer = welcome.Servers.Self
	if r := welcome.Refusal; r != nil {
		link.Close(errors.New(r.Reason))
		a := refused(o, link.Err())
		a.refusal.Cause, a.refusal.Missing = r.Cause, r.Missing
		if r.Cause == model.RefusedSucceeded {
			a.successor = o.Peer.ClusterID
		}
		return a
	}
	o.Result = gossip.Joined
	at := &attachment{Link: link, server: o.Peer, servers: welcome.Servers, beatNow: make(chan struct{}, 1)}
	at.echo.Store(&welcome.Echo)
	return attempt{Outcome: o, at: at}
}

func (c *Client) sayHello(ctx context.Context, link *Link) (welcome Welcome, err error) {
	stop := context.AfterFunc(ctx, func() { link.Close(context.Cause(ctx)) })
	link.Send(NewFrame(KindHello, Hello{Member: c.Self(), BootSecret: c.opts.BootSecret, Uptime: time.Since(c.started), Away: c.away()}))
	err = link.Expect(KindWelcome, &welcome)
	inTime := stop()
	switch {
	case !inTime:
		return welcome, context.Cause(ctx)
	case err == nil && welcome.Refusal == nil && welcome.Servers.Self.Server == nil:
		return welcome, errors.New("what answers there is not a server")
	}
	return welcome, err
}

func notConnected(o gossip.Outcome, err error) attempt {
	if !strings.Contains(err.Error(), refusedText) {
		return unreachable(o, err)
	}
	if strings.Contains(err.Error(), unknownText) {
		err = errOldServer
	}
	a := refused(o, err)
	a.turnedAway = true
	return a
}

func refused(o gossip.Outcome, err error) attempt {
	o.Result, o.Reason = gossip.Refused, err.Error()
	return attempt{Outcome: o, refusal: &gossip.Refusal{Peer: o.Addr.Addr(), Reason: o.Reason, At: time.Now()}}
}

func unreachable(o gossip.Outcome, err error) attempt {
	o.Result, o.Reason = gossip.Unreachable, err.Error()
	hungUp := errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, errLongLine)
	return attempt{Outcome: o, hungUp: hungUp}
}

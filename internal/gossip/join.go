package gossip

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"muster/internal/lib/pace"
	"muster/internal/model"
)

const (
	joinSoonPause = 2 * time.Second
	probeTimeout  = 2 * time.Second
	lookupTimeout = 5 * time.Second
	// maxDials bounds the connections that one round of probes or joins opens.
	maxDials = 32
)

// origin is where an address came from, which decides whom this agent accepts there.
type origin int

const (
	fromMemory     origin = iota // met earlier: only clusters that this agent knows
	fromOldRelease               // saved by 0.1.0, which kept no cluster IDs: new datacenters too
	fromTrusted                  // a join list, `muster join` or WAN gossip: successors too
)

// Probe returns who answers at a gossip address right now.
func (p *Pool) Probe(ctx context.Context, addr netip.AddrPort) (model.Boot, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, theirs, err := p.transport.dial(ctx, addr.String(), purpose{probe: true})
	if err != nil {
		return model.Boot{}, model.ErrUnreachable.Errorf("probe %s: %w", addr, err)
	}
	conn.Close()
	return theirs.Boot, nil
}

// Join contacts every address that the targets stand for, each a host with an
// optional port that defaults to this agent's own, as in Consul. Whoever was
// joined is a member by the time it returns.
func (p *Pool) Join(ctx context.Context, targets []string) []Outcome {
	return p.join(ctx, targets, nil, fromTrusted)
}

// join is Join for addresses of any origin. An address of one of the known members
// counts as joined without a call.
func (p *Pool) join(ctx context.Context, targets []string, known []model.Member, from origin) []Outcome {
	at := make(map[netip.AddrPort]model.Member, len(known))
	for _, m := range known {
		at[m.Addr] = m
	}
	resolved := slices.Concat(dialAll(targets, func(target string) []Outcome { return p.resolve(ctx, target) })...)
	return dialAll(resolved, func(o Outcome) Outcome {
		if m, ok := at[o.Addr]; ok {
			o.Result, o.Peer = Joined, m
		} else if o.Result == "" {
			p.joinAddr(ctx, &o, from)
		}
		return o
	})
}

// resolve returns an undecided outcome for each address of a target.
func (p *Pool) resolve(ctx context.Context, target string) []Outcome {
	return Resolve(ctx, target, netip.AddrPortFrom(p.Self().Addr.Addr(), uint16(p.transport.GetAutoBindPort())))
}

// Resolve returns an undecided outcome for each address of a target, or one that says
// why it has none. own gives the default port, and the IP family to prefer.
func Resolve(ctx context.Context, target string, own netip.AddrPort) []Outcome {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	var ips []netip.Addr
	host, port, err := splitTarget(target, own.Port())
	if err == nil {
		ips, err = net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	}
	if err != nil {
		return []Outcome{{Target: target, Result: Unreachable, Reason: err.Error()}}
	}
	ips = preferFamily(ips, own.Addr())
	outcomes := make([]Outcome, len(ips))
	for i, ip := range ips {
		outcomes[i] = Outcome{Target: target, Addr: netip.AddrPortFrom(ip.Unmap(), port)}
	}
	return outcomes
}

// preferFamily keeps only the addresses in the same IP family as own, if there are any.
// The others are the same machines again, at addresses where no agent gossips.
func preferFamily(ips []netip.Addr, own netip.Addr) []netip.Addr {
	same := slices.DeleteFunc(slices.Clone(ips), func(ip netip.Addr) bool { return ip.Unmap().Is4() != own.Is4() })
	if len(same) == 0 {
		return ips
	}
	return same
}

func splitTarget(target string, defaultPort uint16) (host string, port uint16, err error) {
	target = strings.TrimSpace(target)
	host, portText, err := net.SplitHostPort(target)
	if err != nil {
		return strings.Trim(target, "[]"), defaultPort, nil //nolint:nilerr // no port, as in a bare IPv6 address
	}
	number, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return "", 0, fmt.Errorf("%q is not a port number", portText)
	}
	return host, uint16(number), nil
}

func (p *Pool) joinAddr(ctx context.Context, o *Outcome, from origin) {
	peer, err := p.exchange(ctx, o.Addr, from)
	o.Peer = peer
	refused, isRefusal := errors.AsType[*refusal](err)
	switch {
	case isRefusal:
		o.Result, o.Reason = Refused, refused.reason
		p.noteRefusal(o.Addr.Addr(), peer.Boot, refused)
	case err != nil:
		o.Result, o.Reason = Unreachable, err.Error()
	case peer.Boot == p.Self().Boot:
		o.Result = ReachedSelf
	default:
		o.Result = Joined
	}
}

// exchange swaps member lists with whoever answers at addr, unless that is a
// live member already: joining again and again then costs only the hellos.
func (p *Pool) exchange(ctx context.Context, addr netip.AddrPort, from origin) (model.Member, error) {
	if p.Self().Status != model.MemberAlive {
		return model.Member{}, errors.New("this agent has left the cluster")
	}
	conn, theirs, err := p.transport.dial(ctx, addr.String(), purpose{})
	followed := false
	if from == fromTrusted && refusedAsSucceeded(err) {
		followed = p.followSuccessor(ctx, theirs)
	}
	if followed {
		conn, theirs, err = p.transport.dial(ctx, addr.String(), purpose{})
	}
	peer := theirs.sender().Member
	if err != nil {
		return peer, err
	}
	defer conn.Close()
	if from == fromMemory {
		if err := p.checkExpected(theirs); err != nil {
			return peer, err
		}
	}
	if p.view.Load().alive(peer.Boot) && theirs.Knows && !followed {
		return peer, nil
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	name, takeBack := p.transport.lend(conn)
	defer takeBack()
	// This bypasses Serf's Join, which dials one address at a time. All that it adds is
	// a join intent, which matters only when a member's name is used again.
	if _, err := p.serf.Memberlist().Join([]string{name + "/" + addr.String()}); err != nil {
		return peer, fmt.Errorf("exchange member lists: %s", strings.Join(strings.Fields(err.Error()), " "))
	}
	p.await(ctx, func(v *memberView) bool { return v.alive(peer.Boot) })
	return peer, nil
}

// joinSoon joins an address in the background, unless another such join is pending. It
// pauses first, because gossip will introduce an agent that is merely new.
func (p *Pool) joinSoon(addr netip.AddrPort, from origin) {
	if p.ctx.Err() != nil {
		return
	}
	pending := p.joiningSoon.Swap(true)
	if pending {
		return
	}
	p.tasks.Go(func() {
		defer p.joiningSoon.Store(false)
		if pace.Sleep(p.ctx, joinSoonPause) {
			p.joinAddr(p.ctx, &Outcome{Addr: addr}, from)
		}
	})
}

// dialAll calls dial for each item, up to maxDials at once, and returns the results in
// order.
func dialAll[In, Out any](items []In, dial func(In) Out) []Out {
	results := make([]Out, len(items))
	var group errgroup.Group
	group.SetLimit(maxDials)
	for i, item := range items {
		group.Go(func() error {
			results[i] = dial(item)
			return nil
		})
	}
	_ = group.Wait() // none fails
	return results
}

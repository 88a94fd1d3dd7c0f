package gossip

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"muster/internal/model"
)

// refusal is why two agents must not gossip. Either may show it to its
// operator, so it names both and calls neither "this agent".
type refusal struct {
	cause   model.RefusalCause
	reason  string
	missing string // the cluster whose servers are missing, for model.RefusedRebuilt
}

func (r *refusal) Error() string { return r.reason }

func refusef(format string, args ...any) error { return refuseFor("", format, args...) }

func refuseFor(cause model.RefusalCause, format string, args ...any) *refusal {
	return &refusal{cause: cause, reason: fmt.Sprintf(format, args...)}
}

// admit decides whether to go on talking to the sender of a hello.
func (p *Pool) admit(ctx context.Context, h hello) error {
	peer := h.sender()
	holder, err := p.admitCluster(h, peer)
	if err != nil {
		p.noteSide(peer)
		return err
	}
	if holder != nil {
		if answered, _ := p.Probe(ctx, holder.Addr); answered == holder.Boot {
			return refuseClone(*holder, peer)
		}
	}
	p.events.skipPast(h.Events, p.view.Load().alive(peer.Boot))
	return nil
}

// admitCaller is admitFrom for the agent that was called. A datacenter that was rebuilt
// usually calls the others, and not they it.
func (p *Pool) admitCaller(ctx context.Context, conn net.Conn, h hello) error {
	err := p.admitFrom(ctx, conn, h)
	if p.opts.WAN && succeeded(err) && p.followSuccessor(ctx, h) {
		return p.admitFrom(ctx, conn, h)
	}
	return err
}

func succeeded(err error) bool {
	refused, isRefusal := errors.AsType[*refusal](err)
	return isRefusal && refused.cause == model.RefusedSucceeded
}

// admitCluster makes the checks that need no network. It returns the live boot,
// if any, that has the peer's node ID at another address.
func (p *Pool) admitCluster(h hello, peer boot) (holder *boot, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	self, now := p.roster.self, time.Now()
	switch {
	case h.WAN != p.opts.WAN:
		return nil, refusef("%v is a %s gossip address and %v a %s one: join a LAN at its serf_lan port, and a WAN at its serf_wan port with -wan or retry_join_wan",
			self, poolName(p.opts.WAN), peer, poolName(h.WAN))
	case !p.opts.WAN && peer.Datacenter != self.Datacenter:
		return nil, refusef("%v is in datacenter %q and %v in datacenter %q: a LAN pool holds one datacenter; to link two, join their servers with -wan or retry_join_wan",
			self, self.Datacenter, peer, peer.Datacenter)
	case peer.NodeID == self.NodeID && peer.Boot != self.Boot:
		if peer.outranks(&self) {
			return nil, refuseClone(peer, self)
		}
		return nil, refuseClone(self, peer)
	}
	if err := p.admitSide(h, peer, now); err != nil {
		return nil, err
	}
	if m := p.view.Load().byNode[peer.NodeID]; m.Status == model.MemberAlive && m.Boot != peer.Boot && m.Addr != peer.Addr {
		return &boot{Member: m}, nil
	}
	return nil, nil
}

func refuseClone(holder, clone boot) error {
	return refuseFor(model.RefusedClone, "%v has the node ID %s, which %v is using: it looks like a clone of that machine; stop the clone, empty its data directory, give it a node_id of its own if one is configured, and start it again",
		clone, clone.NodeID, holder)
}

// admitRumour decides whether to believe that a boot is alive in this pool.
func (p *Pool) admitRumour(b boot) error {
	p.mu.Lock()
	self := p.roster.self
	ok := b.Boot == self.Boot || (p.opts.WAN || b.Datacenter == self.Datacenter) &&
		p.roster.accepts(b.Datacenter, b.ClusterID, b.Server != nil, time.Now())
	p.mu.Unlock()
	if ok {
		return nil
	}
	p.noteSide(b)
	if b.Datacenter != self.Datacenter && p.opts.WAN {
		p.joinSoon(b.Addr, asked) // others have let it in, perhaps as a successor, which only its hello tells
	}
	return fmt.Errorf("%v belongs to cluster %s of datacenter %q", b, b.ClusterID, b.Datacenter)
}

// noteSide records the cluster of a boot that is being refused. If it was let in
// before it took sides, Serf will keep it as it was then.
func (p *Pool) noteSide(b boot) {
	p.mu.Lock()
	known := p.roster.boots[b.Boot]
	// Rumours from before a client followed its successor go round for a while.
	outdated := known != nil && known.ClusterID != b.ClusterID && b.ClusterID != "" &&
		(known.ClusterID == "" || !slices.Contains(p.predecessors(), b.ClusterID))
	p.mu.Unlock()
	if outdated {
		p.edit(func(*roster) { known.ClusterID = b.ClusterID })
	}
}

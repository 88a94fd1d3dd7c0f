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

// refusal is why two agents must not gossip. It is sent to the other agent and both log
// it, so its text names both and calls neither "this agent".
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

// admit decides whether to go on talking to the sender of a hello. It fails with a
// *refusal.
//
// A sender whose node ID is alive at another address is either that node after a move,
// or a clone. Serf takes seconds to notice a death, so the member list cannot tell
// which. A probe can: the sender is refused only if the other boot still answers. If a
// lost probe lets a clone in, it displaces nobody, since the roster prefers the earlier
// of two live boots.
func (p *Pool) admit(ctx context.Context, h hello) error {
	peer := h.sender()
	holder, err := p.checkHello(h, peer)
	if err != nil {
		p.noteCluster(peer)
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

// admitCaller admits the agent that opened a connection. On the WAN it first follows a
// caller that is the successor of a known cluster, because a rebuilt datacenter usually
// calls the others before they call it.
func (p *Pool) admitCaller(ctx context.Context, conn net.Conn, h hello) error {
	err := p.admitFrom(ctx, conn, h)
	if !p.opts.WAN || !refusedAsSucceeded(err) {
		return err
	}
	followed := p.followSuccessor(ctx, h)
	if !followed {
		return err
	}
	return p.admitFrom(ctx, conn, h)
}

// refusedAsSucceeded reports whether err says that one agent's cluster has been taken
// over by the other's.
func refusedAsSucceeded(err error) bool {
	refused, isRefusal := errors.AsType[*refusal](err)
	return isRefusal && refused.cause == model.RefusedSucceeded
}

// checkHello makes the checks that need no network. It returns the live boot,
// if any, that has the peer's node ID at another address.
func (p *Pool) checkHello(h hello, peer boot) (holder *boot, err error) {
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
		if peer.preferredTo(&self) {
			return nil, refuseClone(peer, self)
		}
		return nil, refuseClone(self, peer)
	}
	if err := p.admitCluster(h, peer, now); err != nil {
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

// admitGossiped decides whether to believe another member's report that a boot is
// alive.
func (p *Pool) admitGossiped(b boot) error {
	if p.acceptsGossiped(b) {
		return nil
	}
	p.noteCluster(b)
	if p.opts.WAN && b.Datacenter != p.Self().Datacenter {
		// Others have admitted it, perhaps as a successor. Only its hello can say so.
		p.joinSoon(b.Addr, fromTrusted)
	}
	return fmt.Errorf("%v belongs to cluster %s of datacenter %q", b, b.ClusterID, b.Datacenter)
}

// acceptsGossiped reports whether a boot's datacenter and cluster fit this pool.
// Accepting a server may choose this agent's cluster provisionally.
func (p *Pool) acceptsGossiped(b boot) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	r, now := p.roster, time.Now()
	switch {
	case b.Boot == r.self.Boot:
		return true
	case !p.opts.WAN && b.Datacenter != r.self.Datacenter:
		return false
	case !r.accepts(b.Datacenter, b.ClusterID, now):
		return false
	}
	if b.Server != nil {
		r.chooseProvisionally(b.Datacenter, b.ClusterID, now)
	}
	return true
}

// noteCluster records the cluster ID of a boot that is being refused. The boot may have
// been admitted before it had an ID. Serf drops its updates from now on, so without
// this it would stay listed as a member with no cluster.
func (p *Pool) noteCluster(b boot) {
	p.mu.Lock()
	known := p.roster.boots[b.Boot]
	// Gossip from before a client followed a successor circulates for a while, and must
	// not move the client back to a predecessor.
	outdated := known != nil && known.ClusterID != b.ClusterID && b.ClusterID != "" &&
		(known.ClusterID == "" || !slices.Contains(p.predecessors(), b.ClusterID))
	p.mu.Unlock()
	if outdated {
		p.edit(func(*roster) { known.ClusterID = b.ClusterID })
	}
}

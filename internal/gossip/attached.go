package gossip

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"

	"muster/internal/model"
)

// maxServersTold keeps a hello within its size.
const maxServersTold = 32

// AskForServers returns the RPC addresses of the servers that the agent at a gossip
// address knows. It is for a client that does not gossip, whose join list may have been
// written for one that does.
func AskForServers(ctx context.Context, addr netip.AddrPort, keys *Keyring, self model.Member) ([]netip.AddrPort, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr.String())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	ours := hello{Boot: self.Boot, Addr: self.Addr, Advert: boot{Member: self}.advert(), Cluster: self.ClusterID, Probe: true, WantsServers: true}
	if err := writeHello(conn, keys, ours); err != nil {
		return nil, err
	}
	theirs, err := readHello(conn, keys)
	switch peer := theirs.sender(); {
	case err != nil:
		return nil, err
	case theirs.Refusal != "":
		return nil, &refusal{reason: theirs.Refusal}
	case peer.Server != nil: // under the address that reached it, which may not be the one it advertises
		return []netip.AddrPort{netip.AddrPortFrom(addr.Addr(), peer.Server.RPCPort)}, nil
	case len(theirs.Servers) == 0:
		return nil, refusef("%v, which runs %s, names no live server", peer, peer.Version)
	}
	return theirs.Servers, nil
}

// IsRefusal reports whether an error of AskForServers came from a Muster agent.
func IsRefusal(err error) bool {
	_, is := errors.AsType[*refusal](err)
	return is
}

func (v *memberView) serverAddrs() (addrs []netip.AddrPort) {
	for _, m := range v.all {
		if v.isOwnServer(m) && len(addrs) < maxServersTold {
			addrs = append(addrs, m.RPCAddr())
		}
	}
	return addrs
}

// AdmitAttached returns why a server refuses a client that wants to attach from an
// address, or nil. As with gossip's callers, a server that has no cluster learns from
// this that one is remembered.
func (p *Pool) AdmitAttached(client model.Member, from netip.Addr) *Refusal {
	r := p.checkAttached(client, from)
	if r == nil {
		p.callers.Remove(client.NodeID)
		return nil
	}
	if p.Self().ClusterID != "" || r.cause == "" { // waiting for a cluster is not an error
		p.noteRefusal(from, client.Boot, r)
	}
	return &Refusal{Peer: from, Cause: r.cause, Reason: r.reason, Missing: r.missing, At: time.Now()}
}

func (p *Pool) checkAttached(client model.Member, from netip.Addr) *refusal {
	self := p.Self()
	for _, addr := range []netip.Addr{from, client.Addr.Addr()} {
		if !p.opts.allows(addr) {
			return refuseFor("", "%s is not among the allowed_cidrs of %s's LAN pool", addr, self.Name)
		}
	}
	if client.NodeID == self.NodeID {
		return refuseFor("", "%s", refuseClone(boot{Member: self}, boot{Member: client}))
	}
	if client.ClusterID == "" || client.ClusterID == self.ClusterID {
		return nil
	}
	p.callers.Add(client.NodeID, caller{model.Memory{NodeID: client.NodeID, Name: client.Name, ClusterID: client.ClusterID}, time.Now()})
	if self.ClusterID == "" {
		return refuseFor(model.RefusedForeign, "server %q has no cluster yet, and %q belongs to cluster %s", self.Name, client.Name, client.ClusterID)
	}
	p.mu.Lock()
	predecessors := slices.Clone(p.predecessors())
	p.mu.Unlock()
	r, _ := errors.AsType[*refusal](refuseCluster(self.Datacenter,
		party{boot: boot{Member: client}, cluster: client.ClusterID, missing: true},
		party{boot: boot{Member: self}, cluster: self.ClusterID, predecessors: predecessors}))
	return r
}

// NoteKeyRefusal records that a caller could not prove that it holds the gossip key.
func (p *Pool) NoteKeyRefusal(from netip.Addr, err error) {
	p.noteRefusal(from, model.Boot{}, &refusal{reason: err.Error()})
}

package proxy

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"

	"muster/internal/mesh/plan"
)

// A peerTrust is what a proxy believes of a peered cluster. Its roots vouch for that one alone.
type peerTrust struct {
	plan.Peer
	roots *meshRoots
	// inForce ends when the peering does. It outlasts a change of the peer's roots.
	inForce context.Context
	end     context.CancelFunc
}

func compilePeers(peers map[string]plan.Peer, before map[string]*peerTrust) map[string]*peerTrust {
	compiled := make(map[string]*peerTrust, len(peers))
	for name, spec := range peers {
		old, next := before[name], &peerTrust{Peer: spec}
		switch {
		case old == nil || old.TrustDomain != spec.TrustDomain:
			next.inForce, next.end = context.WithCancel(context.Background())
			next.roots = newMeshRoots(spec.Roots)
		case slices.Equal(old.Roots, spec.Roots):
			next = old
		default:
			next.inForce, next.end, next.roots = old.inForce, old.end, newMeshRoots(spec.Roots)
		}
		compiled[name] = next
	}
	return compiled
}

// retirePeers closes the connections to each peer that next, which may be nil, no longer has.
func (t *trust) retirePeers(next *trust) {
	if t == nil {
		return
	}
	for name, peer := range t.peers {
		if next == nil || next.peers[name] == nil || next.peers[name].inForce != peer.inForce {
			peer.end()
		}
	}
}

// closeWithPeer resets a connection when its peering ends.
func (t *trust) closeWithPeer(name string, s stream) {
	if peer := t.peers[name]; peer != nil {
		stop := context.AfterFunc(peer.inForce, s.reset)
		s.socket.onClose.Store(&stop)
	}
}

// verifyPeerService verifies that a chain is that of a service in the named peer.
func (t *trust) verifyPeerService(spec *plan.ClientTLS, chain []*x509.Certificate) error {
	peer := t.peers[spec.Peer]
	if peer == nil {
		return fmt.Errorf("there is no peering with %q", spec.Peer)
	}
	if err := verifyService(peer.roots, spec.Identities, chain); err != nil {
		return err
	}
	// The peer chose the roots and the identities, and could have copied another cluster's.
	if found := chain[0].URIs[0]; !strings.EqualFold(found.Host, peer.TrustDomain) {
		return fmt.Errorf("%s is not in the trust domain of the peer %q", found, spec.Peer)
	}
	return nil
}

// originOf returns the peer whose trust domain a caller names, which is "" for this cluster, and
// the only roots that may vouch for the caller.
func (c *config) originOf(trustDomain string) (peer string, _ *meshRoots, _ error) {
	if strings.EqualFold(trustDomain, c.plan.Proxy.TrustDomain) {
		return "", c.trust.mesh, nil
	}
	for name, peer := range c.trust.peers {
		if strings.EqualFold(trustDomain, peer.TrustDomain) {
			return name, peer.roots, nil
		}
	}
	return "", nil, fmt.Errorf("the caller is not in the trust domain %s, or in a peer's, but in %s", c.plan.Proxy.TrustDomain, trustDomain)
}

// checkExport returns why a caller from a peer may not reach the service of a policy, or nil.
// Intentions decide only after this.
func (c *config) checkExport(who *caller, policy string) *failure {
	if who == nil || who.source.Peer == "" {
		return nil
	}
	name, spec := who.source.Peer, c.plan.Policies[policy]
	switch peer := c.trust.peers[name]; {
	case peer == nil || !strings.EqualFold(peer.TrustDomain, who.trustDomain):
		return newFailure(causeDenied, "the peering with %s has ended", name)
	case spec == nil || !slices.Contains(spec.Peers, name):
		return newFailure(causeDenied, "%s is not exported to the peer %s", policy, name)
	}
	return nil
}

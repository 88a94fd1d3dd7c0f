package proxy

import (
	"crypto/tls"
	"slices"
	"time"

	"muster/internal/mesh/plan"
)

// A lease says for how long a handshake vouches for the peer. An HTTP connection is replaced once
// its lease is over, or a busy one would outlive the peer's certificate and its root for ever.
// The zero value, for a peer with no certificate, is never over.
type lease struct {
	until instant
	// rootRemovals is the proxy's count from before the handshake.
	rootRemovals int64
}

func newLease(s stream, rootRemovals int64) lease {
	secure, ok := s.Conn.(*tls.Conn)
	if !ok {
		return lease{}
	}
	chain := secure.ConnectionState().PeerCertificates
	if len(chain) == 0 {
		return lease{}
	}
	const century = 100 * 365 * 24 * time.Hour // a later end could overflow an instant
	return lease{now() + min(time.Until(chain[0].NotAfter), century), rootRemovals}
}

func (p *Proxy) isOver(l lease) bool {
	return l.until != 0 && (now() > l.until || l.rootRemovals != p.rootRemovals.Load())
}

// removesRoot reports whether next has stopped trusting a root that old did, a peer's included.
func removesRoot(old, next *plan.Plan) bool {
	lacksOne := func(before, after []string) bool {
		return slices.ContainsFunc(before, func(root string) bool { return !slices.Contains(after, root) })
	}
	for name, peer := range old.Proxy.Peers {
		if lacksOne(peer.Roots, next.Proxy.Peers[name].Roots) {
			return true
		}
	}
	return lacksOne(old.Proxy.Roots, next.Proxy.Roots)
}

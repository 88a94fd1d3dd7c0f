package peering

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"time"

	"muster/internal/model"
	"muster/internal/state"
)

const (
	// dialHeadStart is how long a route may stay silent before the next is tried as well.
	dialHeadStart = 500 * time.Millisecond
	dialTimeout   = 5 * time.Second
)

// A route is one way to reach a peer's servers.
type route struct {
	address string
	gateway *tls.Config // set if the address is that of a local mesh gateway
}

// routesTo lists this datacenter's gateways, if streams go through them, and then the peer's own
// addresses, which are worth a try when no gateway works.
func (m *Manager) routesTo(ctx context.Context, s *state.Snapshot, p *model.Peering) (routes []route) {
	gateways, _ := gatewaysOr(s, false, nil)
	for _, address := range gateways {
		routes = append(routes, route{address, m.gatewayTLS(ctx, model.OutboundStreamName(p.ID, s.MeshRoots().TrustDomain()))})
	}
	direct := p.DialAddresses()
	for _, at := range rand.Perm(len(direct)) {
		routes = append(routes, route{address: direct[at]})
	}
	return routes
}

// connectToAny returns the first connection whose TLS handshake succeeds, or else the first error.
func connectToAny(ctx context.Context, routes []route, config *tls.Config) (*conn, error) {
	type attempt struct {
		conn *conn
		err  error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	attempts := make(chan attempt)
	var failures []error
	for started := 0; len(failures) < len(routes); {
		var impatient <-chan time.Time
		if started < len(routes) {
			go func(r route) {
				c, err := r.connect(ctx, config)
				select {
				case attempts <- attempt{c, err}:
				case <-ctx.Done():
					if err == nil {
						c.close()
					}
				}
			}(routes[started])
			started++
			impatient = time.After(dialHeadStart)
		}
		select {
		case a := <-attempts:
			if a.err == nil {
				return a.conn, nil
			}
			failures = append(failures, a.err)
		case <-impatient:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if len(failures) == 0 {
		return nil, errors.New("the peer has no address")
	}
	return nil, failures[0]
}

// connect resolves a host name anew each time, so that the peering follows it.
func (r route) connect(ctx context.Context, config *tls.Config) (*conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", r.address)
	if err != nil {
		return nil, err
	}
	below := socket
	if r.gateway != nil {
		below = tls.Client(socket, r.gateway)
	}
	secure := tls.Client(below, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		socket.Close()
		return nil, fmt.Errorf("TLS with %s: %w", r.address, err)
	}
	return newConn(secure, socket), nil
}

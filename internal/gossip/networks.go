package gossip

import (
	"context"
	"net"
	"net/netip"
	"slices"
)

// allows reports whether a member may be at an address.
func (o *Options) allows(addr netip.Addr) bool {
	return len(o.AllowedNetworks) == 0 ||
		slices.ContainsFunc(o.AllowedNetworks, func(network netip.Prefix) bool { return network.Contains(addr.Unmap()) })
}

// allowedCIDRs has memberlist make the same check of what it hears from others.
func (o *Options) allowedCIDRs() (cidrs []net.IPNet) {
	for _, network := range o.AllowedNetworks {
		addr := network.Masked().Addr()
		cidrs = append(cidrs, net.IPNet{IP: addr.AsSlice(), Mask: net.CIDRMask(network.Bits(), addr.BitLen())})
	}
	return cidrs
}

// admitFrom is admit for a peer whose real and advertised addresses must both be allowed.
func (p *Pool) admitFrom(ctx context.Context, conn net.Conn, h hello) error {
	if err := p.checkNetworks(conn, h); err != nil {
		return err
	}
	return p.admit(ctx, h)
}

func (p *Pool) checkNetworks(conn net.Conn, h hello) error {
	for _, addr := range []netip.Addr{conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap(), h.Addr.Addr()} {
		if !p.opts.allows(addr) {
			return refusef("%s is not among the allowed_cidrs of %s's %s pool", addr, p.Self().Name, poolName(p.opts.WAN))
		}
	}
	return nil
}

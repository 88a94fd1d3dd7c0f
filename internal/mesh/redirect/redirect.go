// Package redirect sets up the firewall of a network namespace so that its TCP traffic goes
// through a transparent proxy.
package redirect

import (
	"fmt"
	"net/netip"
	"strings"
)

// The chains that hold the rules, in the nat table.
const (
	inboundChain  = "MUSTER_INBOUND"
	outboundChain = "MUSTER_OUTBOUND"
)

// Rules say what is redirected, and where to.
type Rules struct {
	ProxyUID                  uint32 // whose own connections are left alone
	InboundPort, OutboundPort int

	ExcludeInbound, ExcludeOutbound []Ports
	ExcludeNetworks                 []netip.Prefix
	ExcludeUIDs                     []uint32

	// DNS, if valid, gets the queries to port 53. With a port, it gets only those sent to its
	// own address, since a loopback address cannot stand in for another.
	DNS netip.AddrPort
}

// Ports are the ports from First to Last.
type Ports struct{ First, Last uint16 }

// script returns the rules for one address family, as input for iptables-restore. Declaring a
// chain empties it, so the rules replace those of an earlier run in one step.
func (r Rules) script(ipv6 bool) string {
	var out strings.Builder
	fmt.Fprintf(&out, "*nat\n:%s - [0:0]\n:%s - [0:0]\n", inboundChain, outboundChain)
	add := func(chain, format string, args ...any) {
		fmt.Fprintf(&out, "-A %s %s\n", chain, fmt.Sprintf(format, args...))
	}

	for _, ports := range r.ExcludeInbound {
		add(inboundChain, "-p tcp --dport %d:%d -j RETURN", ports.First, ports.Last)
	}
	add(inboundChain, "-p tcp -j REDIRECT --to-ports %d", r.InboundPort)

	for _, uid := range r.ExcludeUIDs {
		add(outboundChain, "-m owner --uid-owner %d -j RETURN", uid)
	}
	if ip := r.DNS.Addr(); ip.IsValid() && ip.Is6() == ipv6 {
		for _, protocol := range []string{"udp", "tcp"} {
			if r.DNS.Port() == 0 {
				add(outboundChain, "-p %s --dport 53 -j DNAT --to-destination %s", protocol, ip)
			} else {
				add(outboundChain, "-p %s -d %s --dport 53 -j DNAT --to-destination %s", protocol, ip, r.DNS)
			}
		}
	}
	add(outboundChain, "-m owner --uid-owner %d -j RETURN", r.ProxyUID)
	loopback := []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}
	for _, network := range append(loopback, r.ExcludeNetworks...) {
		if network.Addr().Is6() == ipv6 {
			add(outboundChain, "-d %s -j RETURN", network)
		}
	}
	for _, ports := range r.ExcludeOutbound {
		add(outboundChain, "-p tcp --dport %d:%d -j RETURN", ports.First, ports.Last)
	}
	add(outboundChain, "-p tcp -j REDIRECT --to-ports %d", r.OutboundPort)
	return out.String()
}

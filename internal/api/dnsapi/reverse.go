package dnsapi

import (
	"encoding/hex"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"
)

var reverseZones = []string{"in-addr.arpa.", "ip6.arpa."}

// parseReverse reads a whole address from a name under in-addr.arpa or ip6.arpa.
func parseReverse(name string) (netip.Addr, bool) {
	text, zone, ok := splitZone(name, reverseZones)
	if !ok {
		return netip.Addr{}, false
	}
	labels := strings.Split(text, ".")
	slices.Reverse(labels)
	if zone == "in-addr.arpa." {
		addr, _ := netip.ParseAddr(strings.Join(labels, "."))
		return addr, addr.Is4()
	}
	raw, err := hex.DecodeString(strings.Join(labels, ""))
	addr, _ := netip.AddrFromSlice(raw)
	return addr, err == nil && addr.Is6() && len(labels) == 32
}

// isNetwork reports whether a name spells the start of an address, as 0.10.in-addr.arpa does.
func isNetwork(name string) bool {
	text, zone, ok := splitZone(name, reverseZones)
	if !ok {
		return false
	}
	missing := 4
	if zone == "ip6.arpa." {
		missing = 32
	}
	if text != "" {
		missing -= 1 + strings.Count(text, ".")
		text += "."
	}
	_, ok = parseReverse(strings.Repeat("0.", max(missing, 0)) + text + zone)
	return ok && missing > 0
}

// respondNetwork never says NXDOMAIN, since the catalog may hold addresses in the
// network, and a resolver that asks label by label would stop there.
func (r *request) respondNetwork() ([]byte, error) {
	if len(r.Recursors) > 0 {
		reply, err := r.askRecursors()
		if err == nil && reply.Rcode == dns.RcodeSuccess {
			return r.relay(reply)
		}
		// Other types are asked for their own sake, so a failure must show.
		if qtype := r.query.Question[0].Qtype; err != nil && qtype != dns.TypeA && qtype != dns.TypeNS {
			return nil, err
		}
	}
	return r.pack(answer{reverse: true})
}

// respondReverse names the owner of an address, and leaves addresses that the
// catalog cannot speak for to the recursors.
func (r *request) respondReverse(addr netip.Addr) ([]byte, error) {
	asked := r.query.Question[0]
	q := question{name: asked.Name, qtype: asked.Qtype, zone: r.domain}
	q.datacenter = r.server.options.Datacenter

	name, err := r.owner(q, addr)
	switch {
	case name != "":
		found := answer{zone: q.zone}
		if !q.wants(dns.TypePTR) {
			// Without a zone, since the domain's SOA says nothing about this name.
			return r.pack(answer{reverse: true})
		}
		found.add(&dns.PTR{Hdr: header(q.name, dns.TypePTR, 0), Ptr: name})
		return r.pack(found)
	case len(r.Recursors) > 0:
		return r.forward()
	case err != nil:
		return nil, err
	}
	return r.pack(answer{rcode: dns.RcodeNameError})
}

// owner returns the name of the node at an address, or else of a service there, or "".
func (r *request) owner(q question, addr netip.Addr) (string, error) {
	holders, err := r.readAddress(addr)
	if err != nil {
		return "", err
	}
	for _, node := range holders.Nodes {
		if name := q.nameOf(node.Name, kindNode); isHostName(name) {
			return name, nil
		}
	}
	for _, instance := range holders.Instances {
		if name := q.nameOf(instance.Service.Name, kindService); isHostName(name) {
			return name, nil
		}
	}
	return "", nil
}

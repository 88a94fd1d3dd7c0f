package dnsapi

import (
	"encoding/hex"
	"net/netip"
	"strings"

	"github.com/miekg/dns"

	"muster/internal/model"
)

// endpoint is where a node or an instance is reached: at addresses, or else at
// a host name. It has neither if the catalog holds nothing that DNS can carry.
type endpoint struct {
	v4, v6 netip.Addr
	host   string // canonical
}

// newEndpoint takes a main address and the tagged IPv4 and IPv6 addresses. A tagged address
// replaces a main one of the same family.
func newEndpoint(main, v4, v6 string) endpoint {
	var e endpoint
	for _, text := range [...]string{main, v4, v6} {
		if text == "" {
			continue
		}
		addr, _ := netip.ParseAddr(strings.Trim(text, "[]"))
		addr = addr.Unmap().WithZone("")
		if addr.Is4() {
			e.v4 = addr
		} else if addr.Is6() {
			e.v6 = addr
		}
	}
	if e == (endpoint{}) && isHostName(main) {
		e.host = dns.CanonicalName(main)
	}
	return e
}

func nodeEndpoint(node *model.Node, wan bool) endpoint {
	tagged := node.TaggedAddresses
	if wan {
		if e := newEndpoint(tagged["wan"], tagged["wan_ipv4"], tagged["wan_ipv6"]); e != (endpoint{}) {
			return e
		}
	}
	return newEndpoint(node.Address, tagged["lan_ipv4"], tagged["lan_ipv6"])
}

// serviceEndpoint reports false if the instance is at its node's address.
func serviceEndpoint(service *model.Service, wan bool) (endpoint, bool) {
	tagged := service.TaggedAddresses
	if wan {
		if e := newEndpoint(tagged["wan"].Address, tagged["wan_ipv4"].Address, tagged["wan_ipv6"].Address); e != (endpoint{}) {
			return e, true
		}
	}
	e := newEndpoint(service.Address, tagged["lan_ipv4"].Address, tagged["lan_ipv6"].Address)
	return e, service.Address != "" || e != endpoint{}
}

// namedPort returns 0 if the instance has no such port.
func namedPort(service *model.Service, name string) int {
	for _, port := range service.Ports {
		if strings.EqualFold(port.Name, name) {
			return port.Port
		}
	}
	return 0
}

func servicePort(service *model.Service, by selector) int {
	if by.port != "" {
		return namedPort(service, by.port)
	}
	if by.wan {
		for _, tag := range [...]string{"wan", "wan_ipv4", "wan_ipv6"} {
			if port := service.TaggedAddresses[tag].Port; port != 0 {
				return port
			}
		}
	}
	return service.DefaultPort()
}

// records returns the endpoint's address records of a type, or of both for ANY.
func (e endpoint) records(name string, qtype uint16, ttl uint32) []dns.RR {
	var records []dns.RR
	for _, addr := range [...]netip.Addr{e.v4, e.v6} {
		if addr.IsValid() && (qtype == dns.TypeANY || qtype == addressType(addr)) {
			records = append(records, addressRecord(name, addr, ttl))
		}
	}
	return records
}

// byAddress returns the "addr" name that spells one of the endpoint's
// addresses, and the endpoint that this name resolves to.
func (e endpoint) byAddress(q question) (string, endpoint) {
	if e.v4.IsValid() {
		return q.nameOf(hex.EncodeToString(e.v4.AsSlice()), kindAddr), endpoint{v4: e.v4}
	}
	return q.nameOf(hex.EncodeToString(e.v6.AsSlice()), kindAddr), e
}

// nameOf returns the full name of a subject in the question's datacenter and zone.
func (q question) nameOf(subject, kind string) string {
	return subject + "." + kind + "." + q.datacenter + "." + q.zone
}

// overWAN reports whether a datacenter is reached at its WAN addresses.
func (r *request) overWAN(datacenter string) bool {
	return r.TranslateWANAddrs && datacenter != r.server.options.Datacenter
}

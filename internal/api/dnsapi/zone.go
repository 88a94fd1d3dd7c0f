package dnsapi

import (
	"time"

	"github.com/miekg/dns"

	"muster/internal/model"
)

// maxNameServers is how many servers are named as the zone's authorities.
const maxNameServers = 3

// apex answers for the zone's own name.
func (r *request) apex(q question) answer {
	var found answer
	if q.wants(dns.TypeSOA) {
		found.add(r.soa(q.zone))
	}
	if q.wants(dns.TypeNS) {
		found.entries = append(found.entries, r.nameServers(q)...)
	} else if q.qtype == dns.TypeSOA {
		for _, server := range r.nameServers(q) {
			found.authority = append(found.authority, server.record)
			found.optional = append(found.optional, server.glue...)
		}
	}
	return found
}

func (r *request) soa(zone string) dns.RR {
	return &dns.SOA{
		// Resolvers remember a negative answer for the lesser of the two TTLs.
		Hdr:     header(zone, dns.TypeSOA, r.SOA.MinTTL),
		Ns:      "ns." + zone,
		Mbox:    "hostmaster." + zone,
		Serial:  uint32(time.Now().Unix()),
		Refresh: r.SOA.Refresh,
		Retry:   r.SOA.Retry,
		Expire:  r.SOA.Expire,
		Minttl:  r.SOA.MinTTL,
	}
}

// nameServers returns NS records for a few healthy servers. It returns none if
// they cannot be listed, so that the SOA is served regardless.
func (r *request) nameServers(q question) []entry {
	all, err := r.readService(q.datacenter, model.ServerServiceName)
	if err != nil {
		r.server.warn("cannot list the servers for NS records", "error", err)
		return nil
	}
	servers := all.group(selector{onlyPassing: r.OnlyPassing}).targets
	ttl := seconds(r.NodeTTL)
	var entries []entry
	for _, i := range r.shuffler.pick(len(servers), maxNameServers, false) {
		name, at := servers[i].name(q)
		entries = append(entries, entry{
			record: &dns.NS{Hdr: header(q.zone, dns.TypeNS, ttl), Ns: name},
			glue:   at.records(name, dns.TypeANY, ttl),
		})
	}
	return entries
}

package dnsapi

import (
	"cmp"
	"errors"
	"net/netip"
	"slices"

	"github.com/miekg/dns"

	"muster/internal/model"
)

// maxAliases bounds the host names that one query follows, in depth and in
// breadth together.
const maxAliases = 8

// question is a name inside the zone, and the type of record wanted.
type question struct {
	lookup
	name  string // as asked: some resolvers vary the case and check the echo
	qtype uint16
	zone  string
}

// wants reports whether records of a type answer the question.
func (q question) wants(rrtype uint16) bool { return q.qtype == rrtype || q.qtype == dns.TypeANY }

// answer is a reply before it is cut to size.
type answer struct {
	rcode   int
	zone    string // empty if the name is outside the domain
	reverse bool   // it is about a reverse name, on which the catalog is an authority too

	entries   []entry
	addresses addressSet // used instead of entries for a service's addresses
	authority []dns.RR
	optional  []dns.RR // additional records, sent only if all else fits
	partial   bool     // entries were left out for lack of room
	chain     int      // how many leading entries are CNAMEs

	perClient bool // another client might get a different answer
}

// entry is a record of the answer section, and the additional records that
// stay or go with it.
type entry struct {
	record dns.RR
	glue   []dns.RR
}

func (a *answer) add(records ...dns.RR) {
	for _, record := range records {
		a.entries = append(a.entries, entry{record: record})
	}
}

// respond returns the packet to send, which may lie in the request's scratch.
func (r *request) respond() ([]byte, error) {
	asked := r.query.Question[0]
	switch {
	case r.query.Opcode != dns.OpcodeQuery:
		return r.pack(answer{rcode: dns.RcodeNotImplemented})
	case r.edns != nil && r.edns.Version() != 0:
		return r.pack(answer{rcode: dns.RcodeBadVers})
	case asked.Qtype == dns.TypeAXFR || asked.Qtype == dns.TypeIXFR:
		return r.pack(answer{rcode: dns.RcodeNotImplemented})
	}

	if asked.Qclass == dns.ClassINET || asked.Qclass == dns.ClassANY {
		if labels, zone, ok := splitZone(asked.Name, r.zones); ok {
			found, err := r.resolve(question{name: asked.Name, qtype: asked.Qtype, zone: zone}, labels)
			if err != nil {
				return nil, err
			}
			return r.pack(found)
		}
		if addr, ok := parseReverse(asked.Name); ok {
			return r.respondReverse(addr)
		}
		if isNetwork(asked.Name) {
			return r.respondNetwork()
		}
	}
	if len(r.Recursors) == 0 {
		return r.pack(answer{rcode: dns.RcodeRefused})
	}
	return r.forward()
}

// resolve answers for a name inside the zone, given the labels before the zone.
func (r *request) resolve(q question, labels string) (found answer, err error) {
	var ok bool
	q.lookup, ok = parseLookup(labels)
	q.datacenter = cmp.Or(q.datacenter, r.server.options.Datacenter)
	switch {
	case labels == "":
		found = r.apex(q)
	case q.qtype == dns.TypeNS || q.qtype == dns.TypeSOA:
		// Resolvers that walk down label by label give up at an NXDOMAIN, so
		// say only that no zone starts here.
	case !ok || q.subject == "_tcp" && q.tag == "" && q.kind != kindNode: // no server is needed to say so
		err = model.ErrNotFound
	case q.peer != "" && q.kind != kindVirtual:
		found, err = r.imported(q)
	case q.kind == kindService:
		found, err = r.service(q)
	case q.kind == kindQuery:
		found, err = r.preparedQuery(q)
	case q.kind == kindNode:
		found, err = r.node(q)
	case q.kind == kindAddr:
		found, err = r.address(q)
	case isMeshKind(q.kind):
		found, err = r.mesh(q)
	}
	switch {
	case errors.Is(err, model.ErrNotFound) && r.hasNamesBelow(labels, q.zone):
		found, err = answer{}, nil
	case errors.Is(err, model.ErrNotFound) || errors.Is(err, model.ErrNoDatacenter):
		found, err = answer{rcode: dns.RcodeNameError}, nil
	}
	found.zone = q.zone
	return found, err
}

// alias answers for something whose address is a host name: a CNAME, then what
// it leads to.
func (r *request) alias(q question, host string, ttl uint32) answer {
	var found answer
	found.add(&dns.CNAME{Hdr: header(q.name, dns.TypeCNAME, ttl), Target: host})
	if q.qtype != dns.TypeCNAME {
		found.add(r.follow(host, q.qtype)...)
	}
	for found.chain < len(found.entries) && found.entries[found.chain].record.Header().Rrtype == dns.TypeCNAME {
		found.chain++
	}
	return found
}

// follow returns the records of a canonical host name, from the catalog or a
// recursor. It returns none on failure: the client can ask for the name itself.
func (r *request) follow(host string, qtype uint16) []dns.RR {
	if len(r.aliases) == maxAliases || slices.Contains(r.aliases, host) || host == dns.CanonicalName(r.query.Question[0].Name) {
		return nil
	}
	r.aliases = append(r.aliases, host)

	labels, zone, ok := splitZone(host, r.zones)
	if !ok {
		return r.recurse(host, qtype)
	}
	found, err := r.resolve(question{name: host, qtype: qtype, zone: zone}, labels)
	if err != nil {
		return nil
	}
	r.expand(&found)
	records := make([]dns.RR, len(found.entries))
	for i, entry := range found.entries {
		records[i] = entry.record
	}
	return records
}

func header(name string, rrtype uint16, ttl uint32) dns.RR_Header {
	return dns.RR_Header{Name: name, Rrtype: rrtype, Class: dns.ClassINET, Ttl: ttl}
}

func addressType(addr netip.Addr) uint16 {
	if addr.Is4() {
		return dns.TypeA
	}
	return dns.TypeAAAA
}

func addressRecord(name string, addr netip.Addr, ttl uint32) dns.RR {
	if addr.Is4() {
		return &dns.A{Hdr: header(name, dns.TypeA, ttl), A: addr.AsSlice()}
	}
	return &dns.AAAA{Hdr: header(name, dns.TypeAAAA, ttl), AAAA: addr.AsSlice()}
}

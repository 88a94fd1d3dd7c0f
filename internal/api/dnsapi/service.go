package dnsapi

import (
	"errors"
	"net/netip"
	"strings"
	"time"

	"github.com/miekg/dns"

	"muster/internal/model"
	"muster/internal/op"
)

// service answers for [TAG.]NAME.service[.PORT.port] and its RFC 2782 forms.
func (r *request) service(q question) (answer, error) {
	all, err := r.readTagged(q.lookup)
	// What looks like the end of a tag may be the start of a service's name.
	for errors.Is(err, model.ErrNotFound) && q.tag != "" && !q.rfc2782 && r.names(op.ServiceNames, q.datacenter).isParent(q.subject) {
		tag, label := cutLast(q.tag)
		q.tag, q.subject = tag, label+"."+q.subject
		all, err = r.readTagged(q.lookup)
	}
	if err != nil {
		return answer{}, err
	}
	return r.fromPool(q, all)
}

// fromPool answers with those of the instances that the question selects.
func (r *request) fromPool(q question, all *pool) (answer, error) {
	by := selector{tag: q.tag, port: q.port, onlyPassing: r.OnlyPassing, wan: r.overWAN(q.datacenter)}
	instances := all.group(by)
	// An instance that advertises the very name being asked for means its node.
	if len(instances.hosts) > 0 && instances.hosts[dns.CanonicalName(q.name)] {
		by.self = dns.CanonicalName(q.name)
		instances = all.group(by)
	}
	return r.instances(q, instances, r.serviceTTL(q.subject))
}

// readTagged reads a service, and fails with model.ErrNotFound if no instance has the tag or the
// port. That check must stay cheap, since clients can make up any number of tags and ports.
func (r *request) readTagged(q lookup) (*pool, error) {
	all, err := r.readService(q.datacenter, q.subject)
	if err == nil && (q.tag != "" && !all.tags().names[q.tag] || q.port != "" && !all.ports().names[q.port]) {
		return nil, model.ErrNotFound
	}
	return all, err
}

// preparedQuery answers for NAME.query. The query has already chosen the
// instances, perhaps in another datacenter.
func (r *request) preparedQuery(q question) (answer, error) {
	source := r.client
	if subnet := r.clientSubnet(); subnet != nil && subnet.SourceNetmask > 0 {
		source, _ = netip.AddrFromSlice(subnet.Address)
	}
	result, err := r.execute(q.datacenter, q.subject, source)
	if err != nil {
		return answer{}, err
	}

	ttl := r.serviceTTL(strings.ToLower(result.Service))
	if own, err := time.ParseDuration(result.DNS.TTL); err == nil {
		ttl = seconds(own)
	}
	q.datacenter, q.peer = result.Datacenter, result.Peer
	if q.peer != "" {
		result.Instances = r.outsideZones(result.Instances)
	}
	by := selector{wan: r.overWAN(q.datacenter), self: dns.CanonicalName(q.name)}
	instances := newGroup(result.Instances, by, func(model.Instance) bool { return true })
	instances.ordered = result.Sorted
	found, err := r.instances(q, instances, ttl)
	found.perClient = result.Sorted
	return found, err
}

func (r *request) instances(q question, g *group, ttl uint32) (answer, error) {
	switch {
	case len(g.targets) == 0:
		return answer{}, model.ErrNotFound
	case q.qtype == dns.TypeSRV:
		return r.srvRecords(q, g, ttl), nil
	case len(g.addrs) == 0 && q.wantsHost():
		// A name can have one CNAME and nothing beside it, so host names are
		// used only when no instance has an address.
		first := r.shuffler.pick(len(g.targets), 1, g.ordered)[0]
		return r.alias(q, g.targets[first].host, ttl), nil
	}

	set := addressSet{name: q.name, ttl: ttl, ordered: g.ordered}
	switch q.qtype {
	case dns.TypeA:
		set.addrs = g.addrs[:g.v4Count]
	case dns.TypeAAAA:
		set.addrs = g.addrs[g.v4Count:]
	case dns.TypeANY:
		set.addrs = g.addrs
	}
	return answer{addresses: set}, nil
}

func (r *request) srvRecords(q question, g *group, ttl uint32) answer {
	// A copy, because following a host name may shuffle again.
	picked := append([]int(nil), r.shuffler.pick(len(g.targets), r.answerLimit(), g.ordered)...)

	var found answer
	named, described := map[string]bool{}, map[string]bool{}
	room := r.size()
	optionalRoom := room
	for _, i := range picked {
		t := g.targets[i]
		name, at := t.name(q)
		// Clients need not understand a compressed target, so it counts in full.
		room -= minRecordSize + len(name)
		if room < 0 {
			break
		}
		next := entry{record: &dns.SRV{Hdr: header(q.name, dns.TypeSRV, ttl), Priority: 1, Weight: t.weight, Port: t.port, Target: name}}
		if !named[name] {
			named[name], next.glue = true, r.glue(name, at, ttl)
		}
		found.entries = append(found.entries, next)

		if node := q.nameOf(t.node.Name, kindNode); r.NodeMetaTXT && optionalRoom >= 0 && !described[node] && isHostName(node) {
			described[node] = true
			found.optional = append(found.optional, metaRecords(node, t.node.Meta, ttl)...)
			for _, value := range t.node.Meta {
				optionalRoom -= minTXTSize + len(value)
			}
		}
	}
	if optionalRoom < 0 {
		found.optional = nil // they go whole or not at all
	}
	found.partial = len(found.entries) < len(g.targets)
	return found
}

// name returns a host name for the target, and what that name resolves to.
func (t target) name(q question) (string, endpoint) {
	if t.host != "" {
		return t.host, t.endpoint
	}
	// A peer's node may have the name of a local one.
	if name := q.nameOf(t.node.Name, kindNode); t.onNode && q.peer == "" && isHostName(name) {
		return name, t.endpoint
	}
	return t.byAddress(q)
}

// glue returns the address records that save a client from looking name up.
func (r *request) glue(name string, at endpoint, ttl uint32) []dns.RR {
	if at.host != "" {
		return r.follow(at.host, dns.TypeA)
	}
	return at.records(name, dns.TypeANY, ttl)
}

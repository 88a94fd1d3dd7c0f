package dnsapi

import (
	"encoding/hex"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"muster/internal/model"
	"muster/internal/op"
)

// node answers for NAME.node.
func (r *request) node(q question) (answer, error) {
	detail, err := readNamed(r, op.NodeServices, op.NodeNames, q.datacenter, q.subject)
	if err != nil {
		return answer{}, err
	}
	node := detail.Value.Node
	if node == nil {
		return answer{}, model.ErrNotFound
	}

	var found answer
	ttl := seconds(r.NodeTTL)
	at := nodeEndpoint(node, r.overWAN(q.datacenter))
	if at.host != "" && q.wantsHost() {
		found = r.alias(q, at.host, ttl)
	} else {
		found.add(at.records(q.name, q.qtype, ttl)...)
	}
	if q.wants(dns.TypeTXT) {
		found.add(metaRecords(q.name, node.Meta, ttl)...)
	} else if r.NodeMetaTXT && len(found.entries) > 0 {
		found.optional = metaRecords(q.name, node.Meta, ttl)
	}
	return found, nil
}

// wantsHost reports whether a CNAME answers the question.
func (q question) wantsHost() bool {
	return q.wants(dns.TypeA) || q.qtype == dns.TypeAAAA || q.qtype == dns.TypeCNAME
}

// address answers for HEX.addr, a name that has the address in it.
func (r *request) address(q question) (answer, error) {
	raw, err := hex.DecodeString(q.subject)
	addr, ok := netip.AddrFromSlice(raw)
	if err != nil || !ok {
		return answer{}, model.ErrNotFound
	}
	var found answer
	addr = addr.Unmap()
	if q.wants(addressType(addr)) {
		found.add(addressRecord(q.name, addr, seconds(r.NodeTTL)))
	}
	return found, nil
}

// maxTXTString is the most bytes in one string of a TXT record.
const maxTXTString = 255

// metaRecords returns node metadata as RFC 1464 pairs. The value of a key that
// starts with "rfc1035-" is sent alone and as it is.
func metaRecords(name string, meta map[string]string, ttl uint32) []dns.RR {
	var records []dns.RR
	for _, key := range slices.Sorted(maps.Keys(meta)) {
		text := meta[key]
		if !strings.HasPrefix(strings.ToLower(key), "rfc1035-") {
			// Keys hold no character that needs quoting.
			text = key + "=" + strings.ReplaceAll(text, "`", "``")
		}
		record := &dns.TXT{Hdr: header(name, dns.TypeTXT, ttl)}
		for start := 0; start == 0 || start < len(text); start += maxTXTString {
			piece := text[start:min(start+maxTXTString, len(text))]
			// The library reads a backslash as the start of an escape.
			record.Txt = append(record.Txt, strings.ReplaceAll(piece, `\`, `\\`))
		}
		records = append(records, record)
	}
	return records
}

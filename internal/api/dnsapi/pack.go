package dnsapi

import (
	"slices"
	"sort"

	"github.com/miekg/dns"
)

const (
	maxUDPPayload = 65507

	// minRecordSize is a compressed name, the fixed fields and an IPv4 address.
	minRecordSize = 16
	// minTXTSize is a compressed name, the fixed fields and an empty string.
	minTXTSize = 13
)

// size returns the most bytes that the client accepts.
func (r *request) size() int {
	switch {
	case r.tcp:
		return dns.MaxMsgSize
	case r.edns == nil:
		return dns.MinMsgSize
	}
	return min(max(int(r.edns.UDPSize()), dns.MinMsgSize), maxUDPPayload)
}

// answerLimit returns a number of records that no reply to this client exceeds.
func (r *request) answerLimit() int {
	size := r.size()
	if size == dns.MinMsgSize && r.UDPAnswerLimit > 0 {
		return r.UDPAnswerLimit
	}
	return size / minRecordSize
}

// pack encodes as much of an answer as the client accepts.
func (r *request) pack(found answer) ([]byte, error) {
	reply := new(dns.Msg).SetRcode(r.query, found.rcode)
	reply.Authoritative = found.zone != "" || found.reverse
	reply.RecursionAvailable = len(r.Recursors) > 0
	opt := r.replyOPT(found.perClient)

	if len(found.addresses.addrs) > 0 && !r.DisableCompression {
		return r.packAddresses(reply, opt, found.addresses)
	}
	r.expand(&found)
	reply.Compress = !r.DisableCompression
	reply.Ns = found.authority
	if len(found.entries) == 0 && !found.partial && found.zone != "" {
		reply.Ns = []dns.RR{r.soa(found.zone)}
	}
	kept := r.fit(reply, opt, found)
	// As in Consul, a client is by default not told that there was more: a few
	// shuffled instances serve it as well as all, and spare it a TCP query.
	// With nothing left to use, it must be told.
	reply.Truncated = !r.tcp && (found.partial || kept < len(found.entries)) && (r.EnableTruncate || kept == 0)
	return reply.PackBuffer(r.packet)
}

// fit fills reply with as many entries as there is room for, and returns how many.
func (r *request) fit(reply *dns.Msg, opt *dns.OPT, found answer) int {
	fits := func(entries []entry, optional []dns.RR) bool {
		reply.Answer, reply.Extra = reply.Answer[:0], reply.Extra[:0]
		for _, entry := range entries {
			reply.Answer = append(reply.Answer, entry.record)
			reply.Extra = append(reply.Extra, entry.glue...)
		}
		reply.Extra = append(reply.Extra, optional...)
		if opt != nil {
			reply.Extra = append(reply.Extra, opt)
		}
		return reply.Len() <= r.size()
	}

	entries := found.entries[:min(len(found.entries), found.chain+r.answerLimit())]
	if fits(entries, found.optional) || fits(entries, nil) {
		return len(entries)
	}
	kept := sort.Search(len(entries), func(i int) bool { return !fits(entries[:i+1], nil) })
	if kept == 0 && len(entries) > 0 && fits([]entry{{record: entries[0].record}}, nil) {
		return 1
	}
	if !fits(entries[:kept], nil) {
		reply.Ns = nil
	}
	return kept
}

// replyOPT returns the EDNS record to reply with, or nil if the client sent none.
func (r *request) replyOPT(perClient bool) *dns.OPT {
	if r.edns == nil {
		return nil
	}
	opt := &dns.OPT{Hdr: dns.RR_Header{Name: ".", Rrtype: dns.TypeOPT}}
	opt.SetUDPSize(dns.DefaultMsgSize)
	opt.SetDo(r.edns.Do())
	if subnet := r.clientSubnet(); subnet != nil {
		// The scope tells a caching resolver which clients may share this answer.
		echo := *subnet
		echo.SourceScope = 0
		if perClient {
			echo.SourceScope = subnet.SourceNetmask
		}
		opt.Option = []dns.EDNS0{&echo}
	}
	return opt
}

// clientSubnet returns the query's RFC 7871 option, or nil.
func (r *request) clientSubnet() *dns.EDNS0_SUBNET {
	if r.edns == nil {
		return nil
	}
	i := slices.IndexFunc(r.edns.Option, func(option dns.EDNS0) bool { return option.Option() == dns.EDNS0SUBNET })
	if i < 0 {
		return nil
	}
	subnet, _ := r.edns.Option[i].(*dns.EDNS0_SUBNET)
	return subnet
}

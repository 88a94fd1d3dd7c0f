package dnsapi

import (
	"encoding/binary"
	"net/netip"

	"github.com/miekg/dns"
)

// addressSet is a service's A or AAAA records, of which a reply takes a sample.
type addressSet struct {
	name    string
	addrs   []netip.Addr // shared between queries
	ttl     uint32
	ordered bool
}

// sample picks the addresses that may be sent, and says how many were wanted.
// Those beyond a_record_limit are not wanted, so they do not count as cut.
func (r *request) sample(set addressSet) (picked []int, wanted int) {
	wanted = len(set.addrs)
	if r.ARecordLimit > 0 {
		wanted = min(wanted, r.ARecordLimit)
	}
	return r.shuffler.pick(len(set.addrs), min(wanted, r.answerLimit()), set.ordered), wanted
}

// expand turns an answer's address set into ordinary entries.
func (r *request) expand(found *answer) {
	set := found.addresses
	picked, wanted := r.sample(set)
	for _, i := range picked {
		found.add(addressRecord(set.name, set.addrs[i], set.ttl))
	}
	found.partial = found.partial || len(picked) < wanted
}

// Places in a message, from RFC 1035 section 4.1.
const (
	flagsOffset           = 2
	answerCountOffset     = 6
	additionalCountOffset = 10
	truncatedFlag         = 0x02
	pointerToQuestion     = 0xC000 | 12
)

// packAddresses encodes the commonest reply, a service's addresses under the
// name that was asked. The library would build, measure and compress each
// record, which for a hundred of them costs several times the rest of a query.
func (r *request) packAddresses(reply *dns.Msg, opt *dns.OPT, set addressSet) ([]byte, error) {
	packet, err := reply.PackBuffer(r.packet)
	if err != nil {
		return nil, err
	}
	optSize := 0
	if opt != nil {
		optSize = dns.Len(opt)
	}

	picked, wanted := r.sample(set)
	count, room := 0, r.size()-optSize
	for _, i := range picked {
		longer := appendAddress(packet, set.addrs[i], set.ttl)
		if len(longer) > room {
			break
		}
		packet = longer
		count++
	}
	binary.BigEndian.PutUint16(packet[answerCountOffset:], uint16(count))
	if count < wanted && r.EnableTruncate && !r.tcp {
		packet[flagsOffset] |= truncatedFlag
	}

	if opt != nil {
		binary.BigEndian.PutUint16(packet[additionalCountOffset:], 1)
		start := len(packet)
		packet = append(packet, make([]byte, optSize)...)
		end, err := dns.PackRR(opt, packet, start, nil, false)
		return packet[:end], err
	}
	return packet, nil
}

func appendAddress(packet []byte, addr netip.Addr, ttl uint32) []byte {
	packet = binary.BigEndian.AppendUint16(packet, pointerToQuestion)
	packet = binary.BigEndian.AppendUint16(packet, addressType(addr))
	packet = binary.BigEndian.AppendUint16(packet, dns.ClassINET)
	packet = binary.BigEndian.AppendUint32(packet, ttl)
	packet = binary.BigEndian.AppendUint16(packet, uint16(addr.BitLen()/8))
	packet, _ = addr.AppendBinary(packet) // It cannot fail.
	return packet
}

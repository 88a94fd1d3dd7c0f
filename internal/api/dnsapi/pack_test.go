package dnsapi

import (
	"net"
	"net/netip"
	"testing"

	"github.com/miekg/dns"

	"muster/internal/model"
)

var loopbackClient = netip.MustParseAddr("127.0.0.1")

func TestLimitsAndTruncation(t *testing.T) {
	f := newFixture(t)
	f.addMany(100)
	defaults := f.settings
	for _, c := range []struct {
		name, network, question string
		edns                    uint16
		change                  func(*Settings)
		answers                 int
		truncated               bool
	}{
		{"plain UDP", "udp", "A", 0, func(*Settings) {}, 3, false},
		{"plain UDP, SRV", "udp", "SRV", 0, func(*Settings) {}, 3, false},
		{"told of the cut", "udp", "A", 0, func(s *Settings) { s.EnableTruncate = true }, 3, true},
		{"told of the cut, SRV", "udp", "SRV", 0, func(s *Settings) { s.EnableTruncate = true }, 3, true},
		{"as many as fit", "udp", "A", 0, func(s *Settings) { s.UDPAnswerLimit = 100 }, 29, false},
		{"EDNS", "udp", "A", 4096, func(s *Settings) { s.EnableTruncate = true }, 100, false},
		{"EDNS as HAProxy uses it", "udp", "SRV", 8192, func(s *Settings) { s.EnableTruncate = true }, 100, false},
		{"TCP", "tcp", "A", 0, func(*Settings) {}, 100, false},
		{"TCP, SRV", "tcp", "SRV", 0, func(*Settings) {}, 100, false},
		{"a_record_limit is no cut", "udp", "A", 4096, func(s *Settings) { s.ARecordLimit, s.EnableTruncate = 2, true }, 2, false},
		{"a_record_limit spares SRV", "tcp", "SRV", 0, func(s *Settings) { s.ARecordLimit = 2 }, 100, false},
	} {
		f.settings = defaults
		f.configure(c.change)
		query := newQuery(c.question + " web.service.consul")
		if c.edns > 0 {
			query.SetEdns0(c.edns, false)
		}
		if reply := f.exchange(c.network, query); len(reply.Answer) != c.answers || reply.Truncated != c.truncated {
			t.Errorf("%s: %d answers, truncated %v; want %d, %v", c.name, len(reply.Answer), reply.Truncated, c.answers, c.truncated)
		}
	}
}

func TestRepliesFitEverySize(t *testing.T) {
	f := newFixture(t)
	f.addMany(100)
	for _, uncompressed := range []bool{false, true} {
		f.configure(func(s *Settings) { s.DisableCompression, s.EnableTruncate, s.AllowStale = uncompressed, true, true })
		for _, question := range []string{"A web.service.consul", "SRV web.service.consul"} {
			for size := 513; size < 2000; size += 37 {
				var reply dns.Msg
				packet := f.dns.answer(newQuery(question).SetEdns0(uint16(size), false), Caller{Addr: loopbackClient}, newScratch())
				f.must(reply.Unpack(packet))
				distinct := len(dns.Dedup(reply.Answer, nil))
				switch {
				case len(packet) > size, distinct < 100 && len(packet) < size-200:
					t.Fatalf("%s: %d bytes for a client that accepts %d", question, len(packet), size)
				case reply.Truncated != (distinct < 100), reply.IsEdns0() == nil:
					t.Fatalf("%s in %d bytes:\n%v", question, size, &reply)
				case question[0] == 'S' && len(reply.Extra) != distinct+1:
					t.Fatalf("%s in %d bytes has not one address for each target:\n%v", question, size, &reply)
				}
			}
		}
	}
}

func TestMoreThanTCPHolds(t *testing.T) {
	f := newFixture(t)
	f.addMany(1500)
	if reply := f.exchange("tcp", newQuery("SRV web.service.consul")); len(reply.Answer) < 700 || reply.Truncated {
		t.Errorf("%d answers, truncated %v", len(reply.Answer), reply.Truncated)
	}
}

func TestClientSubnetIsEchoed(t *testing.T) {
	f := newFixture(t)
	f.add("a", "10.0.0.1", model.Service{Name: "web"})
	reply := f.exchange("udp", fromSubnet("A web.service.consul", "10.1.2.0", 24))
	if got := reply.IsEdns0().Option[0].String(); got != "10.1.2.0/24/0" || len(reply.Answer) != 1 {
		t.Errorf("want an answer for all clients, got\n%v", reply)
	}
}

func fromSubnet(question, address string, bits uint8) *dns.Msg {
	query := newQuery(question).SetEdns0(4096, false)
	query.IsEdns0().Option = []dns.EDNS0{
		&dns.EDNS0_SUBNET{Code: dns.EDNS0SUBNET, Family: 1, SourceNetmask: bits, Address: net.ParseIP(address)},
	}
	return query
}

func BenchmarkServiceAddresses(b *testing.B) {
	for name, query := range map[string]*dns.Msg{
		"3 of 100":   newQuery("A web.service.consul"),
		"100 of 100": newQuery("A web.service.consul").SetEdns0(4096, false),
		"SRV":        newQuery("SRV web.service.consul"),
	} {
		b.Run(name, func(b *testing.B) {
			f := newFixture(b)
			f.addMany(100)
			f.configure(func(s *Settings) { s.AllowStale = true })
			var packet []byte
			memory := newScratch()
			b.ReportAllocs()
			for b.Loop() {
				packet = f.dns.answer(query, Caller{Addr: loopbackClient}, memory)
			}
			var reply dns.Msg
			if f.must(reply.Unpack(packet)); len(reply.Answer) < 3 {
				b.Fatal(&reply)
			}
		})
	}
}

package dnsapi

import (
	"bytes"
	"math/rand/v2"
	"net"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"muster/internal/model"
)

func TestUnusualQueries(t *testing.T) {
	f := newFixture(t)
	for name, c := range map[string]struct {
		change func(*dns.Msg)
		want   int
	}{
		"no question":   {func(m *dns.Msg) { m.Question = nil }, dns.RcodeFormatError},
		"two questions": {func(m *dns.Msg) { m.Question = append(m.Question, m.Question...) }, dns.RcodeFormatError},
		"update":        {func(m *dns.Msg) { m.Opcode = dns.OpcodeUpdate }, dns.RcodeNotImplemented},
		"notify":        {func(m *dns.Msg) { m.Opcode = dns.OpcodeNotify }, dns.RcodeNotImplemented},
		"transfer":      {func(m *dns.Msg) { m.Question[0].Qtype = dns.TypeAXFR }, dns.RcodeNotImplemented},
		"chaos class":   {func(m *dns.Msg) { m.Question[0].Qclass = dns.ClassCHAOS }, dns.RcodeRefused},
		"root":          {func(m *dns.Msg) { m.Question[0].Name = "." }, dns.RcodeRefused},
		"EDNS 1":        {func(m *dns.Msg) { m.SetEdns0(4096, false).IsEdns0().SetVersion(1) }, dns.RcodeBadVers},
	} {
		query := newQuery("A web.service.consul")
		c.change(query)
		for _, network := range []string{"udp", "tcp"} {
			if got := f.exchange(network, query).Rcode; got != c.want {
				t.Errorf("%s over %s: code %d, want %d", name, network, got, c.want)
			}
		}
	}
}

func TestGarbageDoesNotStopTheServer(t *testing.T) {
	f := newFixture(t)
	f.add("a", "10.0.0.1", model.Service{Name: "web"})
	valid, err := fromSubnet("A web.service.consul", "10.0.0.1", 32).Pack()
	f.must(err)
	random := rand.New(rand.NewPCG(1, 2))
	for network, addr := range map[string]string{"udp": f.udp, "tcp": f.tcp} {
		for round := range 200 {
			packet := bytes.Clone(valid[:min(round, len(valid))])
			if round > len(valid) {
				packet[random.IntN(len(packet))] = byte(random.Uint32())
			}
			conn, err := net.Dial(network, addr)
			f.must(err)
			if network == "tcp" {
				_, _ = conn.Write([]byte{0, byte(len(valid))})
			}
			_, _ = conn.Write(packet)
			conn.Close()
			if round%20 == 0 { // also keeps the socket's buffer from overflowing
				if got := summary(f.exchange(network, newQuery("A web.service.consul"))); got != "A 10.0.0.1" {
					t.Fatalf("after %x over %s: %s", packet, network, got)
				}
			}
		}
	}
}

func TestRepliesAreNotAnswered(t *testing.T) {
	packet, _ := new(dns.Msg).SetReply(newQuery("A web.service.consul")).Pack()
	if reply := newFixture(t).dns.answerPacket(packet, loopbackClient, newScratch()); reply != nil {
		t.Errorf("got %x, which could start a loop between two servers", reply)
	}
}

func TestSlowQueriesHoldUpNoOthers(t *testing.T) {
	f := newFixture(t)
	f.hang.Store(true)
	f.goAway()
	conn, err := dns.Dial("udp", f.udp)
	f.must(err)
	defer conn.Close()
	for range 100 {
		f.must(conn.WriteMsg(newQuery("A web.service.consul")))
		f.expect("A 0a000001.addr.consul", "A 10.0.0.1")
	}
}

func TestListenReportsABusyPort(t *testing.T) {
	f := newFixture(t)
	if err := f.dns.Listen(f.udp); err == nil || !strings.Contains(err.Error(), f.udp) {
		t.Errorf("got %v, want an error that names the address", err)
	}
}

// FuzzNames checks that any name a client can send gets a well-formed reply, and
// that no name is too odd to say whether it exists.
func FuzzNames(fuzz *testing.F) {
	for _, seed := range []string{
		"web.service.consul.", "Blue.web.service.dc1.consul.", "_web._tcp.consul.", "_._.service.consul.",
		"a.b.node.node.node.consul.", `a\.b.node.consul.`, `web.service\.consul.`, `\000\255.node.\032.consul.`,
		"0a000001.addr.consul.", "x.query.dc.dc.consul.", "consul.", ".", "1.0.0.10.in-addr.arpa.", "z.ip6.arpa.",
		strings.Repeat("a.", 115) + "web.service.consul.",
	} {
		fuzz.Add(seed, dns.TypeA)
		fuzz.Add(seed, dns.TypeSRV)
	}
	f := newFixture(fuzz)
	f.add("a.b", "10.0.0.1", model.Service{Name: "web", Tags: []string{"blue"}})

	fuzz.Fuzz(func(t *testing.T, name string, qtype uint16) {
		var query, reply dns.Msg
		packet, err := new(dns.Msg).SetQuestion(name, qtype).Pack()
		if err != nil || query.Unpack(packet) != nil || len(query.Question) != 1 {
			t.Skip("not a name that can be sent")
		}
		packet = f.dns.answerPacket(packet, loopbackClient, newScratch())
		if err := reply.Unpack(packet); err != nil || len(packet) > dns.MinMsgSize {
			t.Fatalf("%d bytes: %v", len(packet), err)
		}
		if reply.Rcode == dns.RcodeServerFailure || reply.Id != query.Id || reply.Question[0] != query.Question[0] {
			t.Fatalf("asked\n%v\ngot\n%v", &query, &reply)
		}
	})
}

package dnsapi

import (
	"strings"
	"testing"

	"github.com/miekg/dns"

	"muster/internal/model"
	"muster/internal/server/servertest"
	"muster/internal/state"
)

func (f *fixture) addNode(node model.Node) {
	f.t.Helper()
	servertest.Apply(f.t, f.dc1, state.Register, state.Registration{Node: node})
}

func TestNodes(t *testing.T) {
	f := newFixture(t)
	for name, address := range map[string]string{
		"Plain": "10.0.0.1", "ip-10-0-0-2.ec2.internal": "10.0.0.2", "my.service": "10.0.0.3",
		"with space": "10.0.0.4", "six": "2001:db8::1", "named": "plain.node.consul",
	} {
		f.addNode(model.Node{Name: name, Address: address})
	}
	f.addNode(model.Node{Name: "dual", Address: "10.0.0.5", TaggedAddresses: map[string]string{"lan_ipv6": "2001:db8::5"}})

	for question, want := range map[string]string{
		"A pLAIN.node.consul":                        "A 10.0.0.1",
		"A plain.node.dc1.consul":                    "A 10.0.0.1",
		"A ip-10-0-0-2.ec2.internal.node.consul":     "A 10.0.0.2",
		"A ip-10-0-0-2.ec2.internal.node.dc1.consul": "A 10.0.0.2",
		"A my.service.node.consul":                   "A 10.0.0.3",
		`A with\032space.node.consul`:                "A 10.0.0.4",
		"AAAA six.node.consul":                       "AAAA 2001:db8::1",
		"A six.node.consul":                          "[SOA]",
		"SRV plain.node.consul":                      "[SOA]",
		"ANY dual.node.consul":                       "A 10.0.0.5, AAAA 2001:db8::5",
		"A named.node.consul":                        "CNAME plain.node.consul., A 10.0.0.1",
		"A absent.node.consul":                       "NXDOMAIN, [SOA]",
	} {
		f.expect(question, want)
	}
}

func TestNodeMeta(t *testing.T) {
	f := newFixture(t)
	f.addNode(model.Node{Name: "a", Address: "10.0.0.1", Meta: map[string]string{"rack": "r1", "rfc1035-0": "v=spf1"}})
	f.expect("TXT a.node.consul", `TXT "rack=r1", TXT "v=spf1"`)
	f.expect("A a.node.consul", `A 10.0.0.1, +a.node.consul. TXT "rack=r1", +a.node.consul. TXT "v=spf1"`)
	f.configure(func(s *Settings) { s.NodeMetaTXT = false })
	f.expect("A a.node.consul", "A 10.0.0.1")

	long := strings.Repeat("x", 500)
	f.addNode(model.Node{Name: "b", Address: "10.0.0.2", Meta: map[string]string{"k": long + `C:\065"`}})
	// The library shows a backslash or a quote with a backslash before it.
	if got := strings.Join(f.ask("TXT b.node.consul").Answer[0].(*dns.TXT).Txt, ""); got != "k="+long+`C:\\065\"` {
		t.Errorf("a long value came back as %s", got)
	}
}

func TestReverse(t *testing.T) {
	f := newFixture(t)
	f.add("a.example", "10.0.0.1", model.Service{Name: "shared", Address: "10.0.0.1"})
	f.add("a.example", "10.0.0.1", model.Service{Name: "own", Address: "2001:DB8::1"})
	six, _ := dns.ReverseAddr("2001:db8::1")

	f.expect("PTR 1.0.0.10.in-addr.arpa", "PTR a.example.node.dc1.consul.")
	f.expect("PTR "+six, "PTR own.service.dc1.consul.")
	f.expect("PTR 2.0.0.10.in-addr.arpa", "NXDOMAIN")
	f.expect("TXT 1.0.0.10.in-addr.arpa", "empty")
}

func TestZone(t *testing.T) {
	f := newFixture(t)
	f.add("s1", "10.0.0.1", model.Service{Name: "consul", Port: 8300})
	servertest.Register(t, f.dc1, model.Node{Name: "s2", Address: "10.0.0.2"}, model.Service{Name: "consul"}, model.Critical)

	f.expect("NS consul", "NS s1.node.dc1.consul., +s1.node.dc1.consul. A 10.0.0.1")
	f.expect("SOA consul", "SOA ns.consul., [NS], +s1.node.dc1.consul. A 10.0.0.1")
	f.expect("A consul", "[SOA]")
	f.expect("NS service.consul", "[SOA]")
}

func TestDomains(t *testing.T) {
	f := newFixture(t)
	f.add("a", "10.0.0.1", model.Service{Name: "web", Port: 80})
	f.configure(func(s *Settings) { s.Domain, s.AltDomain = "example.org.", "sd.example.org." })

	f.expect("A web.service.EXAMPLE.org", "A 10.0.0.1")
	f.expect("SRV web.service.sd.example.org", "SRV 1 1 80 a.node.dc1.sd.example.org., +a.node.dc1.sd.example.org. A 10.0.0.1")
	f.expect("PTR 1.0.0.10.in-addr.arpa", "PTR a.node.dc1.example.org.")
	f.expect("A web.service.consul", "REFUSED")

	if err := f.dns.Reload(Settings{Domain: "a..b"}); err == nil {
		t.Error("a domain with an empty label was accepted")
	}
	f.expect("A web.service.example.org", "A 10.0.0.1")
}

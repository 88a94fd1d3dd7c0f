package dnsapi

import (
	"fmt"
	"testing"
	"time"

	"github.com/miekg/dns"

	"muster/internal/model"
	"muster/internal/server/servertest"
)

func TestServiceNames(t *testing.T) {
	f := newFixture(t)
	f.add("a", "10.0.0.1", model.Service{Name: "Web", Tags: []string{"Blue", "v1.2"}, Port: 80})
	f.add("b", "10.0.0.2", model.Service{Name: "web", Port: 81})

	const both, blue, missing = "A 10.0.0.1, A 10.0.0.2", "A 10.0.0.1", "NXDOMAIN, [SOA]"
	for question, want := range map[string]string{
		"A web.service.consul":            both,
		"A web.service.dc1.consul":        both,
		"A web.service.dc1.dc.consul":     both,
		"ANY web.service.consul":          both,
		"A _web._tcp.service.consul":      both,
		"A _web._tcp.consul":              both,
		"A bLuE.wEb.SERVICE.Dc1.consul":   blue,
		"A v1.2.web.service.consul":       blue,
		"A _web._blue.service.dc1.consul": blue,
		"AAAA web.service.consul":         "[SOA]",
		"MX web.service.consul":           "[SOA]",
		"A green.web.service.consul":      missing,
		"A web.service.dc1.extra.consul":  missing,
		"A web.service.dc9.consul":        missing,
		"A db.service.consul":             missing,
		"AAAA db.service.consul":          missing,
		"A web.connect.consul":            missing,
		"A web.consul":                    missing,
		"A web.service.notconsul":         "REFUSED",
	} {
		f.expect(question, want)
	}

	reply := f.ask("A bLuE.wEb.SERVICE.consul")
	if name := reply.Answer[0].Header().Name; name != "bLuE.wEb.SERVICE.consul." || !reply.Authoritative || reply.RecursionAvailable {
		t.Errorf("want an authoritative answer under the name as asked, got\n%v", reply)
	}
}

func TestNamedPorts(t *testing.T) {
	f := newFixture(t)
	ports := []model.ServicePort{{Name: "http", Port: 80, Default: true}, {Name: "Admin", Port: 90}}
	f.add("a", "10.0.0.1", model.Service{Name: "web", Tags: []string{"blue"}, Ports: ports})
	f.add("b", "10.0.0.2", model.Service{Name: "web", Port: 81})
	f.add("b", "10.0.0.2", model.Service{Name: "port", Port: 82})

	const admin, missing = "SRV 1 1 90 a.node.dc1.consul., +a.node.dc1.consul. A 10.0.0.1", "NXDOMAIN, [SOA]"
	for question, want := range map[string]string{
		"SRV blue.web.service.consul":                "SRV 1 1 80 a.node.dc1.consul., +a.node.dc1.consul. A 10.0.0.1",
		"SRV web.service.admin.port.consul":          admin,
		"SRV blue.web.service.ADMIN.port.dc1.consul": admin,
		"SRV _web._tcp.admin.port.dc1.dc.consul":     admin,
		"A web.service.http.port.consul":             "A 10.0.0.1",
		"A port.service.consul":                      "A 10.0.0.2",
		"A web.service.grpc.port.consul":             missing,
		"A web.service.http.port.http.port.consul":   missing,
		"A a.node.http.port.consul":                  missing,
	} {
		f.expect(question, want)
	}
}

func TestHealthAndWeights(t *testing.T) {
	f := newFixture(t)
	web := model.Service{Name: "web", Port: 80, Weights: model.Weights{Passing: 10, Warning: 2}}
	for i, status := range []model.Status{model.Passing, model.Warning, model.Critical} {
		servertest.Register(t, f.dc1, model.Node{Name: string(status), Address: fmt.Sprint("10.0.0.", i+1)}, web, status)
	}
	f.expect("SRV web.service.consul", "SRV 1 10 80 passing.node.dc1.consul., SRV 1 2 80 warning.node.dc1.consul., "+
		"+passing.node.dc1.consul. A 10.0.0.1, +warning.node.dc1.consul. A 10.0.0.2")

	f.configure(func(s *Settings) { s.OnlyPassing = true })
	f.expect("A web.service.consul", "A 10.0.0.1")
	servertest.Register(t, f.dc1, model.Node{Name: "passing", Address: "10.0.0.1"}, web, model.Critical)
	f.expect("SRV web.service.consul", "NXDOMAIN, [SOA]")
}

func TestSRVTargetsResolve(t *testing.T) {
	f := newFixture(t)
	f.add("a", "10.0.0.1", model.Service{Name: "own", Address: "127.0.0.9", Port: 1})
	f.add("a", "10.0.0.1", model.Service{Name: "six", Address: "2001:db8::1", Port: 2})
	f.add("a", "10.0.0.1", model.Service{Name: "named", Address: "db.example.com", Port: 3})
	f.add("Web-1.Example.com", "10.0.0.2", model.Service{Name: "dotted", Port: 4})
	f.add("not a host", "10.0.0.3", model.Service{Name: "spaced", Port: 5})

	const six = "20010db8000000000000000000000001.addr.dc1.consul."
	f.expect("SRV own.service.consul", "SRV 1 1 1 7f000009.addr.dc1.consul., +7f000009.addr.dc1.consul. A 127.0.0.9")
	f.expect("A 7f000009.addr.dc1.consul", "A 127.0.0.9")
	f.expect("SRV six.service.consul", "SRV 1 1 2 "+six+", +"+six+" AAAA 2001:db8::1")
	f.expect("AAAA "+six, "AAAA 2001:db8::1")
	f.expect("A "+six, "[SOA]")
	f.expect("A 7f0000.addr.consul", "NXDOMAIN, [SOA]")
	f.expect("SRV named.service.consul", "SRV 1 1 3 db.example.com.")
	f.expect("SRV dotted.service.consul", "SRV 1 1 4 Web-1.Example.com.node.dc1.consul., +Web-1.Example.com.node.dc1.consul. A 10.0.0.2")
	f.expect("A Web-1.Example.com.node.dc1.consul", "A 10.0.0.2")
	f.expect("SRV spaced.service.consul", "SRV 1 1 5 0a000003.addr.dc1.consul., +0a000003.addr.dc1.consul. A 10.0.0.3")
}

func TestInstancesAtOneAddressShareARecord(t *testing.T) {
	f := newFixture(t)
	f.add("a", "10.0.0.1", model.Service{ID: "1", Name: "web", Port: 80})
	f.add("a", "10.0.0.1", model.Service{ID: "2", Name: "web", Port: 81})
	f.expect("A web.service.consul", "A 10.0.0.1")
	f.expect("SRV web.service.consul", "SRV 1 1 80 a.node.dc1.consul., SRV 1 1 81 a.node.dc1.consul., +a.node.dc1.consul. A 10.0.0.1")
}

func TestAliases(t *testing.T) {
	f := newFixture(t)
	for name, address := range map[string]string{
		"web": "", "alias": "web.service.consul", "loop": "loop.service.consul",
		"ping": "pong.service.consul", "pong": "ping.service.consul", "outside": "db.example.com",
	} {
		f.add("a", "10.0.0.1", model.Service{Name: name, Address: address})
	}
	f.expect("A alias.service.consul", "CNAME web.service.consul., A 10.0.0.1")
	f.expect("CNAME alias.service.consul", "CNAME web.service.consul.")
	f.expect("A loop.service.consul", "A 10.0.0.1")
	f.expect("A ping.service.consul", "CNAME pong.service.consul., CNAME ping.service.consul.")
	f.expect("A outside.service.consul", "CNAME db.example.com.")

	for i := range 3 * maxAliases {
		f.add("a", "10.0.0.1", model.Service{Name: fmt.Sprint("hop", i), Address: fmt.Sprintf("hop%d.service.consul", i+1)})
	}
	if got := len(f.ask("A hop0.service.consul").Answer); got != maxAliases+1 {
		t.Errorf("a long chain gave %d records, want %d", got, maxAliases+1)
	}
}

func TestEveryInstanceGetsToBeFirst(t *testing.T) {
	f := newFixture(t)
	f.addMany(5)
	for _, question := range []string{"A web.service.consul", "SRV web.service.consul"} {
		first := map[string]bool{}
		for try := 0; len(first) < 5; try++ {
			if try == 500 { // by chance once in 10^47 runs
				t.Fatalf("%s: only %v ever came first", question, first)
			}
			first[recordData(f.ask(question).Answer[0])] = true
		}
	}
}

func TestTTLs(t *testing.T) {
	f := newFixture(t)
	f.configure(func(s *Settings) {
		s.NodeTTL, s.SOA.MinTTL = 7*time.Second, 9
		s.ServiceTTL = map[string]time.Duration{"*": time.Second, "db*": 2 * time.Second, "db-eu*": 3 * time.Second, "DB": 4 * time.Second}
	})
	for name, want := range map[string]uint32{"web": 1, "db-us": 2, "db-eu-1": 3, "db": 4} {
		f.add("a", "10.0.0.1", model.Service{Name: name})
		for _, qtype := range []string{"A ", "SRV "} {
			if got := f.ask(qtype + name + ".service.consul").Answer[0].Header().Ttl; got != want {
				t.Errorf("%s%s has TTL %d, want %d", qtype, name, got, want)
			}
		}
	}
	if got := f.ask("A a.node.consul").Answer[0].Header().Ttl; got != 7 {
		t.Errorf("a node has TTL %d, want 7", got)
	}
	if soa := f.ask("A gone.service.consul").Ns[0].(*dns.SOA); soa.Hdr.Ttl != 9 || soa.Minttl != 9 {
		t.Errorf("want a negative TTL of 9, got %v", soa)
	}
}

func TestOtherDatacenter(t *testing.T) {
	f := newFixture(t)
	node := model.Node{Name: "far", Address: "10.2.0.1", TaggedAddresses: map[string]string{"wan": "198.51.100.1"}}
	db := model.Service{
		Name: "db", Address: "10.2.0.2", Port: 5432,
		TaggedAddresses: map[string]model.ServiceAddress{"wan": {Address: "198.51.100.2", Port: 15432}},
	}
	servertest.Register(t, f.dc1, node, db, model.Passing)
	servertest.Register(t, f.dc2, node, db, model.Passing)
	servertest.Register(t, f.dc2, node, model.Service{Name: "web", Port: 80}, model.Passing)
	f.expect("A web.service.consul", "NXDOMAIN, [SOA]")
	f.expect("SRV web.service.DC2.consul", "SRV 1 1 80 far.node.dc2.consul., +far.node.dc2.consul. A 10.2.0.1")

	f.configure(func(s *Settings) { s.TranslateWANAddrs = true })
	f.expect("A web.service.dc2.consul", "A 198.51.100.1")
	f.expect("A far.node.dc2.consul", "A 198.51.100.1")
	f.expect("SRV db.service.dc2.consul", "SRV 1 1 15432 c6336402.addr.dc2.consul., +c6336402.addr.dc2.consul. A 198.51.100.2")
	f.expect("A db.service.dc1.consul", "A 10.2.0.2")
}

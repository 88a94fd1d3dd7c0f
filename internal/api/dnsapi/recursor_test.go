package dnsapi

import (
	"net"
	"testing"
	"time"

	"github.com/miekg/dns"

	"muster/internal/model"
)

// fakeRecursor answers every question with a code and records.
func (f *fixture) fakeRecursor(rcode int, records ...string) string {
	var answer []dns.RR
	for _, text := range records {
		record, err := dns.NewRR(text)
		f.must(err)
		answer = append(answer, record)
	}
	conn, started := f.silentSocket(), make(chan struct{})
	server := dns.Server{PacketConn: conn, NotifyStartedFunc: func() { close(started) }}
	server.Handler = dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		reply := new(dns.Msg).SetRcode(query, rcode)
		reply.Answer = answer
		_ = w.WriteMsg(reply)
	})
	go func() { _ = server.ActivateAndServe() }()
	<-started
	f.t.Cleanup(func() { _ = server.Shutdown() })
	return conn.LocalAddr().String()
}

func (f *fixture) silentSocket() net.PacketConn {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	f.must(err)
	f.t.Cleanup(func() { conn.Close() })
	return conn
}

func TestRecursorsAreTriedInTurn(t *testing.T) {
	f := newFixture(t)
	working := f.fakeRecursor(dns.RcodeSuccess, "example.com. A 192.0.2.1")
	failing, refusing := f.fakeRecursor(dns.RcodeServerFailure), f.fakeRecursor(dns.RcodeRefused)
	for _, c := range []struct {
		recursors []string
		want      string
	}{
		{nil, "REFUSED"},
		{[]string{working, failing}, "A 192.0.2.1"},
		{[]string{failing, refusing, working}, "A 192.0.2.1"},
		{[]string{f.fakeRecursor(dns.RcodeNameError), working}, "NXDOMAIN"},
		{[]string{failing, refusing}, "SERVFAIL"},
	} {
		f.configure(func(s *Settings) { s.Recursors = c.recursors })
		f.expect("A example.com", c.want)
	}

	f.configure(func(s *Settings) {
		s.Recursors, s.RecursorTimeout = []string{f.silentSocket().LocalAddr().String(), working}, 100*time.Millisecond
	})
	f.eventually("A example.com", "A 192.0.2.1")
}

func TestRandomRecursors(t *testing.T) {
	f := newFixture(t)
	f.configure(func(s *Settings) {
		s.RandomRecursors = true
		s.Recursors = []string{f.fakeRecursor(dns.RcodeNameError), f.fakeRecursor(dns.RcodeSuccess)}
	})
	f.eventually("A example.com", "empty")
	f.eventually("A example.com", "NXDOMAIN")
}

func TestRecursorsCompleteAnswers(t *testing.T) {
	f := newFixture(t)
	f.add("a", "10.0.0.1", model.Service{Name: "db", Address: "db.example.com", Port: 5432})
	f.configure(func(s *Settings) {
		s.Recursors = []string{f.fakeRecursor(dns.RcodeSuccess, "db.example.com. A 192.0.2.1")}
	})
	f.expect("A db.service.consul", "CNAME db.example.com., A 192.0.2.1")
	f.expect("SRV db.service.consul", "SRV 1 1 5432 db.example.com., +db.example.com. A 192.0.2.1")
	f.expect("A absent.service.consul", "NXDOMAIN, [SOA]")

	f.configure(func(s *Settings) {
		s.Recursors = []string{f.fakeRecursor(dns.RcodeSuccess, "2.0.0.10.in-addr.arpa. PTR outside.")}
	})
	f.expect("PTR 2.0.0.10.in-addr.arpa", "PTR outside.")
	f.expect("PTR 1.0.0.10.in-addr.arpa", "PTR a.node.dc1.consul.")

	f.configure(func(s *Settings) { s.Recursors = []string{f.fakeRecursor(dns.RcodeServerFailure)} })
	f.expect("A db.service.consul", "CNAME db.example.com.")
}

package dnsapi

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"muster/internal/lib/testutil"
	"muster/internal/model"
	"muster/internal/server/servertest"
	"muster/internal/state"
)

func newCachingFixture(t *testing.T) *fixture {
	f := newFixture(t)
	f.configure(func(s *Settings) { s.AllowStale = true })
	f.add("a", "10.0.0.1", model.Service{Name: "web", Tags: []string{"blue"}})
	return f
}

func (f *fixture) awaitSubscriptions(want int64) {
	f.t.Helper()
	testutil.Eventually(f.t, func() error {
		if got := f.blocked.Load(); got != want {
			return fmt.Errorf("%d subscriptions, want %d", got, want)
		}
		return nil
	})
}

func TestMissesShareOneSubscription(t *testing.T) {
	f := newCachingFixture(t)
	f.addQuery(model.PreparedQuery{ID: "id", Template: model.QueryTemplate{Type: model.NamePrefixMatch}, Service: model.ServiceQuery{Service: "${name.full}"}})
	f.expect("A web.service.consul", "A 10.0.0.1")
	for i := range 200 {
		for _, form := range []string{"x%d.service", "x%d.web.service", "x%d.node", "x%d.query", "web.service.x%d"} {
			f.expect("A "+fmt.Sprintf(form, i)+".consul", "NXDOMAIN, [SOA]")
		}
	}
	f.awaitSubscriptions(4) // web, and the names of services, nodes and queries

	before := f.requests.Load()
	f.expect("A x7.service.consul", "NXDOMAIN, [SOA]")
	if got := f.requests.Load() - before; got != 0 {
		t.Errorf("a repeated miss made %d requests", got)
	}
	f.add("b", "10.0.0.2", model.Service{Name: "New"})
	f.expect("A new.service.consul", "A 10.0.0.2")
	f.add("x7", "10.0.0.7", model.Service{Name: "x7"})
	f.eventually("A x7.service.consul", "A 10.0.0.7")
	f.eventually("A x7.node.consul", "A 10.0.0.7")

	f.goAway()
	f.expect("A web.service.consul", "A 10.0.0.1")
	f.expect("A never-asked.service.consul", "NXDOMAIN, [SOA]")
	f.expect("A b.node.consul", "SERVFAIL")
}

// No lookup reaches a server after the change, so only a subscription can tell of it.
func TestAPreparedQueryIsFollowedUpToTheOutage(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*fixture)
		want   string
	}{
		"query deleted": {func(f *fixture) { servertest.Apply(f.t, f.dc1, state.DeleteQuery, "id") }, "SERVFAIL"},
		"service moved": {func(f *fixture) { f.add("a", "10.0.0.2", model.Service{Name: "web"}) }, "A 10.0.0.2"},
		"service failed": {func(f *fixture) {
			servertest.Register(f.t, f.dc1, model.Node{Name: "a", Address: "10.0.0.1"}, model.Service{Name: "web"}, model.Critical)
		}, "NXDOMAIN, [SOA]"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newCachingFixture(t)
			f.addQuery(model.PreparedQuery{ID: "id", Name: "site", Service: model.ServiceQuery{Service: "web"}})
			f.expect("A site.query.consul", "A 10.0.0.1")
			f.awaitSubscriptions(1)
			c.change(f)
			f.directFails.Store(true)
			f.eventually("A site.query.consul", c.want)
		})
	}
}

func TestARetiredDatacenterGoesFromDNS(t *testing.T) {
	f := newCachingFixture(t)
	servertest.Register(t, f.dc2, model.Node{Name: "far", Address: "10.2.0.1"}, model.Service{Name: "web"}, model.Passing)
	f.expect("A web.service.dc2.consul", "A 10.2.0.1")
	f.goAway()
	f.retired.Store(true)
	f.expect("A web.service.dc2.consul", "A 10.2.0.1")
	f.comeBack()
	f.eventually("A web.service.dc2.consul", "NXDOMAIN, [SOA]")
	f.awaitSubscriptions(0)
}

func TestOneKindOfWaitDoesNotCrowdOutTheOthers(t *testing.T) {
	f := newCachingFixture(t)
	f.addQuery(model.PreparedQuery{ID: "id", Name: "site", Service: model.ServiceQuery{Service: "web"}})
	f.addQuery(model.PreparedQuery{ID: "id2", Name: "other", Service: model.ServiceQuery{Service: "web"}})
	f.expect("A site.query.consul", "A 10.0.0.1")
	if !f.dns.abroad.TryAcquire(maxOfOneKind) || !f.dns.executing.TryAcquire(maxOfOneKind) || !f.dns.reversing.TryAcquire(maxOfOneKind) {
		t.Fatal("a finished query still holds its place")
	}
	for _, question := range []string{"A web.service.dc2.consul", "A other.query.consul", "PTR 1.0.0.10.in-addr.arpa"} {
		f.expect(question, "SERVFAIL")
	}
	f.expect("A site.query.consul", "A 10.0.0.1")
	f.expect("A web.service.consul", "A 10.0.0.1")
}

func TestTCPQueriesAndConnectionsAreBounded(t *testing.T) {
	f := newCachingFixture(t)
	dial := func() *dns.Conn {
		conn, err := net.Dial("tcp", f.tcp)
		f.must(err)
		t.Cleanup(func() { conn.Close() })
		f.must(conn.SetDeadline(time.Now().Add(testutil.Patience)))
		return &dns.Conn{Conn: conn}
	}
	exchange := func(conn *dns.Conn, size int) error {
		query := newQuery("A web.service.consul").SetEdns0(4096, false)
		padding := &dns.EDNS0_PADDING{}
		query.IsEdns0().Option = []dns.EDNS0{padding}
		padding.Padding = make([]byte, size-query.Len())
		if err := conn.WriteMsg(query); err != nil {
			return err
		}
		_, err := conn.ReadMsg()
		return err
	}
	conn := dial()
	f.must(exchange(conn, 100))
	f.must(exchange(conn, maxQuerySize))
	if exchange(conn, maxQuerySize+1) == nil {
		t.Error("a query over the limit was answered")
	}
	// More clients than there are places, none of which hangs up.
	for range maxConnections + 100 {
		conn = dial()
		f.must(exchange(conn, 100))
	}
	if got := f.ask("A web.service.consul"); len(got.Answer) != 1 {
		t.Errorf("got %v", got)
	}
}

func TestAWaitingQueryKeepsNoRecords(t *testing.T) {
	query := newQuery("A web.service.consul").SetEdns0(4096, false)
	record := &dns.TXT{Hdr: header("x.", dns.TypeTXT, 0), Txt: []string{"x"}}
	query.Answer, query.Ns, query.Extra = []dns.RR{record}, []dns.RR{record}, append(query.Extra, record)
	dropRecords(query)
	if len(query.Answer)+len(query.Ns)+len(query.Extra) != 1 || query.IsEdns0() == nil {
		t.Errorf("kept %v", query)
	}
}

func TestAPoolRemembersABoundedNumberOfSelections(t *testing.T) {
	service := &model.Service{Tags: strings.Split("a b c d e f g h i j k l m n o p q r s t u v w x y z", " ")}
	all := newPool([]model.Instance{{Node: &model.Node{Address: "10.0.0.1"}, Service: service}})
	for _, tag := range service.Tags {
		if got := len(all.group(selector{tag: tag}).targets); got != 1 {
			t.Errorf("tag %s selects %d instances", tag, got)
		}
	}
	if len(all.groups) > maxRemembered/2+1 {
		t.Errorf("%d selections are remembered", len(all.groups))
	}
}

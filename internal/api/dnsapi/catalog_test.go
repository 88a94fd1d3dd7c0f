package dnsapi

import (
	"testing"
	"time"

	"github.com/miekg/dns"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/server/servertest"
	"muster/internal/state"
)

func TestStaleAnswersComeFromTheAgent(t *testing.T) {
	f := newFixture(t)
	f.configure(func(s *Settings) { s.AllowStale = true })
	f.expect("A web.service.consul", "NXDOMAIN, [SOA]")
	f.add("a", "10.0.0.1", model.Service{Name: "web", Tags: []string{"blue"}})
	f.eventually("A web.service.consul", "A 10.0.0.1")
	f.expect("A BLUE.WEB.service.consul", "A 10.0.0.1")
	before := f.requests.Load()
	f.expect("A web.service.consul", "A 10.0.0.1")
	if got := f.requests.Load() - before; got != 0 {
		t.Errorf("servers got %d requests for a name that is followed", got)
	}
}

func TestAnswersOutlastTheServers(t *testing.T) {
	f := newFixture(t)
	f.configure(func(s *Settings) { s.AllowStale = true })
	f.add("a", "10.0.0.1", model.Service{Name: "web"})
	f.addQuery(model.PreparedQuery{ID: "id", Name: "site", Service: model.ServiceQuery{Service: "web"}})
	questions := []string{"A web.service.consul", "A a.node.consul", "A site.query.consul"}
	for _, question := range questions {
		f.expect(question, "A 10.0.0.1")
	}

	f.goAway()
	f.expect("A never-asked.service.consul", "SERVFAIL")
	usual := f.settings
	for _, strict := range []func(*Settings){
		func(s *Settings) { s.MaxStale = time.Nanosecond },
		func(s *Settings) { s.CacheMaxAge = time.Nanosecond },
		func(s *Settings) { s.AllowStale = false },
	} {
		for _, question := range questions {
			f.configure(strict)
			f.eventually(question, "SERVFAIL")
			f.configure(func(s *Settings) { *s = usual })
			f.expect(question, "A 10.0.0.1")
		}
	}

	f.add("a", "10.0.0.2", model.Service{Name: "web"})
	f.comeBack()
	for _, question := range questions {
		f.eventually(question, "A 10.0.0.2")
	}
}

func TestAnswersFollowTheToken(t *testing.T) {
	reader := acl.NewRights("reader", []acl.Rule{
		{Target: acl.Target{Resource: acl.Node, Prefix: true}, Access: acl.Read},
		{Target: acl.Target{Resource: acl.Service, Name: "web"}, Access: acl.Read},
	}, acl.Defaults{})
	for token, want := range map[string][3]string{
		"reader":  {"A 10.0.0.1", "NXDOMAIN, [SOA]", "A 10.0.0.1"},
		"":        {"NXDOMAIN, [SOA]", "NXDOMAIN, [SOA]", "NXDOMAIN, [SOA]"},
		"unknown": {"SERVFAIL", "SERVFAIL", "SERVFAIL"},
	} {
		f := newFixtureWithTokens(t, map[string]*acl.Rights{"reader": reader, "": acl.NewRights("anonymous", nil, acl.Defaults{})})
		f.token = token
		f.configure(func(s *Settings) { s.AllowStale = true })
		f.add("a", "10.0.0.1", model.Service{Name: "web"})
		f.add("a", "10.0.0.1", model.Service{Name: "db"})
		for i, question := range []string{"A web.service.consul", "A db.service.consul", "A a.node.consul"} {
			f.expect(question, want[i])
		}
	}
}

func (f *fixture) addQuery(query model.PreparedQuery) {
	f.t.Helper()
	servertest.Apply(f.t, f.dc1, state.CreateQuery, query)
}

func TestPreparedQueries(t *testing.T) {
	f := newFixture(t)
	f.configure(func(s *Settings) { s.AllowStale, s.ServiceTTL = true, map[string]time.Duration{"web": 5 * time.Second} })
	f.add("a", "10.0.0.1", model.Service{Name: "web", Port: 80})
	f.addQuery(model.PreparedQuery{ID: "id-1", Name: "My.Site", Service: model.ServiceQuery{Service: "web"}, DNS: model.QueryDNS{TTL: "9s"}})
	f.addQuery(model.PreparedQuery{
		ID: "id-2", Name: "geo-", Template: model.QueryTemplate{Type: model.NamePrefixMatch},
		Service: model.ServiceQuery{Service: "${name.suffix}"},
	})

	f.expect("A my.site.query.consul", "A 10.0.0.1")
	f.expect("A id-1.query.dc1.consul", "A 10.0.0.1")
	f.expect("SRV _geo-web._tcp.query.consul", "SRV 1 1 80 a.node.dc1.consul., +a.node.dc1.consul. A 10.0.0.1")
	f.expect("A geo-db.query.consul", "NXDOMAIN, [SOA]")
	f.expect("A other.query.consul", "NXDOMAIN, [SOA]")
	for name, want := range map[string]uint32{"my.site": 9, "geo-web": 5} {
		if got := f.ask("A " + name + ".query.consul").Answer[0].Header().Ttl; got != want {
			t.Errorf("%s has TTL %d, want %d", name, got, want)
		}
	}

	servertest.Apply(t, f.dc1, state.DeleteQuery, "id-1")
	f.eventually("A my.site.query.consul", "NXDOMAIN, [SOA]")
	f.goAway()
	f.expect("A my.site.query.consul", "SERVFAIL")
}

func TestQueryNearTheClient(t *testing.T) {
	f := newFixture(t)
	f.addMany(20)
	f.add("local", "127.0.0.1", model.Service{Name: "web"})
	f.addQuery(model.PreparedQuery{ID: "id", Name: "near", Service: model.ServiceQuery{Service: "web", Near: model.NearIP}})

	for want, query := range map[string]*dns.Msg{
		"A 127.0.0.1": newQuery("A near.query.consul"),
		"A 10.0.0.7":  fromSubnet("A near.query.consul", "10.0.0.7", 32),
	} {
		reply := f.exchange("udp", query)
		if got := recordData(reply.Answer[0]); got != want {
			t.Errorf("%s came first, want %s", got, want)
		}
		if opt := reply.IsEdns0(); opt != nil && opt.Option[0].String() != "10.0.0.7/32/32" {
			t.Errorf("resolvers may share an answer meant for one client: %v", opt)
		}
	}
}

func TestQueriesThatWaitDoNotCrowdOutTheRest(t *testing.T) {
	f := newFixture(t)
	recursor := f.fakeRecursor(dns.RcodeSuccess, "2.0.0.10.in-addr.arpa. PTR outside.")
	f.configure(func(s *Settings) { s.AllowStale, s.Recursors = true, []string{recursor} })
	f.add("a", "10.0.0.1", model.Service{Name: "web"})
	f.expect("A web.service.consul", "A 10.0.0.1")
	f.hang.Store(true)
	f.goAway()
	f.expect("PTR 2.0.0.10.in-addr.arpa", "PTR outside.")

	f.dns.queries.Add(maxWaiting)
	f.expect("A web.service.consul", "A 10.0.0.1")
	f.expect("A db.service.consul", "SERVFAIL")
}

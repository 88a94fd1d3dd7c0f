package dnsapi

import (
	"strings"
	"testing"

	"github.com/miekg/dns"

	"muster/internal/model"
	"muster/internal/server/servertest"
)

func newFixtureOfEveryForm(t *testing.T, allowStale bool) *fixture {
	f := newFixture(t)
	f.configure(func(s *Settings) { s.AllowStale, s.AltDomain = allowStale, "alt.inner.consul" })
	ports := []model.ServicePort{{Name: "http", Port: 80, Default: true}}
	f.add("ip-1.EC2.internal", "10.0.0.1", model.Service{Name: "web", Tags: []string{"blue", "v1.2.3"}, Ports: ports})
	f.add("plain", "10.0.0.1", model.Service{Name: "my.dotted.svc", Tags: []string{"x.y"}})
	servertest.Register(t, f.dc2, model.Node{Name: "far.away", Address: "10.0.0.1"}, model.Service{Name: "web"}, model.Passing)
	f.addQuery(model.PreparedQuery{ID: "id", Name: "my.site", Service: model.ServiceQuery{Service: "web"}})
	return f
}

func TestEveryNameResolvesAndNoParentIsDenied(t *testing.T) {
	for _, allowStale := range []bool{true, false} {
		f := newFixtureOfEveryForm(t, allowStale)
		for _, name := range strings.Fields(`
			web.service blue.web.service v1.2.3.web.service web.service.dc1 web.service.dc2 web.service.dc2.dc
			web.service.default.ns web.service.default.ap web.service.default.ns.default.ap.dc2.dc
			web.service.dc1.dc.default.ap.default.ns web.service.default.dc2 _web._tcp.default.ns
			_web._tcp _web._blue _web._tcp.service _web._blue.service.dc1 _web._tcp.dc2 _web._tcp.service.dc2.dc
			web.service.http.port v1.2.3.web.service.http.port.dc1.dc _web._tcp.service.http.port
			my.dotted.svc.service x.y.my.dotted.svc.service _my.dotted.svc._tcp.service
			plain.node plain.node.default.ap.dc1.dc ip-1.ec2.internal.node far.away.node.dc2
			my.site.query id.query.dc1 _my.site._tcp.query 0a000001.addr 0a000001.addr.dc1 web.service.alt.inner`) {
			name += ".consul"
			for _, start := range dns.Split(name)[1:] {
				if reply := f.ask("A " + name[start:]); reply.Rcode != dns.RcodeSuccess {
					t.Errorf("%s, above %s: %s", name[start:], name, summary(reply))
				}
			}
			f.expect("A "+name, "A 10.0.0.1")
		}
	}
}

func TestNamesWithNothingBelowThemDoNotExist(t *testing.T) {
	f := newFixtureOfEveryForm(t, true)
	for _, name := range strings.Fields(`
		nonsense dc3 dc3.dc service.dc3 other.ns web.service.other.ns web.service.other.ap web.service.other.dc1
		web.service.default.ns.default.ns none.service green.web.service 2.web.service web.service.grpc.port
		_none._tcp.service _web._green _svc._dotted.service other.svc.service ec2.node nternal.node none.query zz.addr`) {
		f.expect("A "+name+".consul", "NXDOMAIN, [SOA]")
	}
}

func TestATemplateForDottedNamesIsBelowEveryQueryName(t *testing.T) {
	f := newFixtureOfEveryForm(t, false)
	f.addQuery(model.PreparedQuery{
		ID: "id2", Template: model.QueryTemplate{Type: model.NamePrefixMatch, Regexp: `^(.+)\.(.+)$`},
		Service: model.ServiceQuery{Service: "${match(2)}", Tags: []string{"${match(1)}"}},
	})
	f.expect("A web.query.consul", "[SOA]")
	f.expect("A blue.web.query.consul", "A 10.0.0.1")
}

func TestANetworkInAReverseZoneIsNeverDenied(t *testing.T) {
	f := newFixture(t)
	for _, recursors := range [][]string{nil, {f.fakeRecursor(dns.RcodeNameError)}, {f.fakeRecursor(dns.RcodeRefused)}} {
		f.configure(func(s *Settings) { s.Recursors = recursors })
		for _, name := range []string{"in-addr.arpa", "10.in-addr.arpa", "0.0.10.in-addr.arpa", "8.b.d.0.1.0.0.2.ip6.arpa"} {
			if reply := f.ask("A " + name); summary(reply) != "empty" || !reply.Authoritative {
				t.Errorf("%s with recursors %v: %v", name, recursors, reply)
			}
		}
	}
	f.configure(func(s *Settings) { s.Recursors = nil })
	f.expect("A x.10.in-addr.arpa", "REFUSED")
	f.configure(func(s *Settings) {
		s.Recursors = []string{f.fakeRecursor(dns.RcodeSuccess, "8.in-addr.arpa. NS outside.")}
	})
	f.expect("NS 8.in-addr.arpa", "NS outside.")
}

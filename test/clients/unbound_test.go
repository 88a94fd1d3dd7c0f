//go:build clients

package clients

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/miekg/dns"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

// resolvable has a name of every form, and how its last record ends.
var resolvable = map[string]string{
	"A web.service.consul":                              "10.0.0.1",
	"A WEB.Service.dc1.Consul":                          "10.0.0.1",
	"A blue.web.service.consul":                         "10.0.0.1",
	"A v1.2.3.web.service.dc1.dc.consul":                "10.0.0.1",
	"A web.service.default.ns.consul":                   "10.0.0.1",
	"A web.service.default.ns.default.ap.dc1.dc.consul": "10.0.0.1",
	"A web.service.default.dc1.consul":                  "10.0.0.1",
	"A web.service.dc2.consul":                          "10.2.0.1",
	"A web.service.dc2.dc.consul":                       "10.2.0.1",
	"A my.dotted.svc.service.consul":                    "10.0.0.2",
	"A hosted.service.consul":                           "10.0.0.2",
	"A blue.hosted.service.consul":                      "10.0.0.2",
	"AAAA six.node.consul":                              "2001:db8::6",
	"SRV web.service.consul":                            "80 ip-1.ec2.internal.node.dc1.consul.",
	"SRV web.service.admin.port.consul":                 "81 ip-1.ec2.internal.node.dc1.consul.",
	"SRV _web._tcp.consul":                              "80 ip-1.ec2.internal.node.dc1.consul.",
	"SRV _web._blue.dc1.consul":                         "80 ip-1.ec2.internal.node.dc1.consul.",
	"SRV _web._tcp.service.consul":                      "80 ip-1.ec2.internal.node.dc1.consul.",
	"SRV _web._blue.service.dc1.consul":                 "80 ip-1.ec2.internal.node.dc1.consul.",
	"SRV _web._tcp.service.dc2.consul":                  "80 far.node.dc2.consul.",
	"A plain.node.consul":                               "10.0.0.2",
	"A plain.node.default.ap.consul":                    "10.0.0.2",
	"A ip-1.ec2.internal.node.dc1.consul":               "10.0.0.1",
	"TXT plain.node.consul":                             `"rack=a"`,
	"A best.query.consul":                               "10.0.0.1",
	"A my.site.query.dc1.consul":                        "10.0.0.1",
	"SRV _best._tcp.query.consul":                       "80 ip-1.ec2.internal.node.dc1.consul.",
	"A 0a000009.addr.dc1.consul":                        "10.0.0.9",
	"PTR 2.0.0.10.in-addr.arpa":                         "plain.node.dc1.consul.",
	"PTR 6.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.8.b.d.0.1.0.0.2.ip6.arpa": "six.node.dc1.consul.",
}

// A resolver remembers each of these answers, and must not apply it to a name above.
var unresolvable = map[string]string{
	"A none.service.consul": "NXDOMAIN", "A green.web.service.consul": "NXDOMAIN", "A web.service.dc3.consul": "NXDOMAIN",
	"A web.service.other.ns.consul": "NXDOMAIN", "A ip-2.ec2.internal.node.consul": "NXDOMAIN", "A none.query.consul": "NXDOMAIN",
	"A service.consul": "NOERROR", "SRV _tcp.service.consul": "NOERROR", "A dc2.consul": "NOERROR", "AAAA internal.node.consul": "NOERROR",
}

func TestUnboundResolvesEveryFormWithStrictMinimisation(t *testing.T) {
	t.Parallel()
	// Unbound keeps a negative answer only if it has a TTL.
	agent := startTwoDatacenters(t, harness.Config{"dns_config": harness.Config{"soa": harness.Config{"min_ttl": 600}}})
	registerEveryForm(t, agent.Client())
	questions := slices.Concat(slices.Sorted(maps.Keys(resolvable)), slices.Sorted(maps.Keys(unresolvable)))

	random := rand.New(rand.NewPCG(1, 2))
	for round := range 6 {
		network := []string{"udp", "tcp"}[round%2]
		random.Shuffle(len(questions), func(i, j int) { questions[i], questions[j] = questions[j], questions[i] })
		t.Run(fmt.Sprint(network, round), func(t *testing.T) {
			resolver := startUnbound(t, agent, network)
			for _, question := range slices.Concat(questions, questions) {
				got, err := resolve(network, resolver, question)
				if want := resolvable[question] + unresolvable[question]; err != nil || !strings.HasSuffix(got, want) {
					t.Errorf("%s: got %q, %v; want %s", question, got, err, want)
				}
			}
		})
	}
}

// startTwoDatacenters returns a client of dc1.
func startTwoDatacenters(t *testing.T, changes harness.Config) *harness.Agent {
	dc1 := harness.StartCluster(t, 1, 1, changes)
	harness.StartCluster(t, 1, 0, harness.Config{"datacenter": "dc2", "retry_join_wan": []string{dc1.Servers[0].WANAddr()}})
	return dc1.Clients[0]
}

func registerEveryForm(t *testing.T, client *api.Client) {
	ports := api.ServicePorts{{Name: "http", Port: 80, Default: true}, {Name: "admin", Port: 81}}
	rack := map[string]string{"rack": "a"}
	for _, registration := range []*api.CatalogRegistration{
		{Node: "ip-1.ec2.internal", Address: "10.0.0.1", Service: &api.AgentService{Service: "web", Tags: []string{"blue", "v1.2.3"}, Ports: ports}},
		{Node: "plain", Address: "10.0.0.2", NodeMeta: rack, Service: &api.AgentService{Service: "my.dotted.svc"}},
		{Node: "six", Address: "2001:db8::6", Service: &api.AgentService{Service: "hosted", Tags: []string{"blue"}, Address: "plain.node.consul"}},
		{Datacenter: "dc2", Node: "far", Address: "10.2.0.1", Service: &api.AgentService{Service: "web", Port: 80}},
	} {
		testutil.Eventually(t, func() error {
			_, err := client.Catalog().Register(registration, nil)
			return err
		})
	}
	for _, name := range []string{"best", "my.site"} {
		_, _, err := client.PreparedQuery().Create(&api.PreparedQueryDefinition{Name: name, Service: api.ServiceQuery{Service: "web"}}, nil)
		must(t, err)
	}
}

// startUnbound returns the address of a resolver with an empty cache, which asks the
// agent over a network. Its root zone is local, so it has nobody else to ask.
func startUnbound(t *testing.T, agent *harness.Agent, network string) string {
	dir, port := t.TempDir(), newPort()
	tcp := map[string]string{"udp": "no", "tcp": "yes"}[network]
	start(t, dir, "/usr/sbin/unbound", "-d", "-c", writeFile(t, dir, "unbound.conf", `
server:
	interface: 127.0.0.1@%[1]d
	directory: "%[2]s"
	chroot: ""
	username: ""
	pidfile: ""
	use-syslog: no
	do-ip6: no
	do-not-query-localhost: no
	tcp-upstream: %[3]s
	module-config: "iterator"
	qname-minimisation: yes
	qname-minimisation-strict: yes
	harden-below-nxdomain: yes
	local-zone: "." refuse
	local-zone: "consul." transparent
	local-zone: "10.in-addr.arpa." transparent
	local-zone: "8.b.d.0.1.0.0.2.ip6.arpa." transparent
stub-zone:
	name: "consul."
	stub-addr: 127.0.0.1@%[4]d
stub-zone:
	name: "10.in-addr.arpa."
	stub-addr: 127.0.0.1@%[4]d
stub-zone:
	name: "8.b.d.0.1.0.0.2.ip6.arpa."
	stub-addr: 127.0.0.1@%[4]d
`, port, dir, tcp, agent.Ports.DNS))
	address := fmt.Sprint("127.0.0.1:", port)
	testutil.Eventually(t, func() error {
		_, err := resolve("tcp", address, "A localhost")
		return err
	})
	return address
}

// resolve asks "TYPE NAME", and returns the last record or else the reply's code.
func resolve(network, resolver, question string) (string, error) {
	qtype, name, _ := strings.Cut(question, " ")
	client := dns.Client{Net: network, Timeout: testutil.Patience}
	reply, _, err := client.Exchange(new(dns.Msg).SetQuestion(dns.Fqdn(name), dns.StringToType[qtype]), resolver)
	if err != nil {
		return "", err
	}
	if len(reply.Answer) == 0 {
		return dns.RcodeToString[reply.Rcode], nil
	}
	return reply.Answer[len(reply.Answer)-1].String(), nil
}

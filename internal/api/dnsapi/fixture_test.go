package dnsapi

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"

	"muster/internal/acl"
	"muster/internal/lib/testutil"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/server"
	"muster/internal/server/servertest"
	"muster/internal/view"
)

// A fixture is a DNS server in dc1 that reads, through real views, from a leader
// of dc1 and one of dc2.
type fixture struct {
	t        testing.TB
	dns      *Server
	settings Settings
	dc1, dc2 *server.Server
	token    string
	udp, tcp string

	requests    atomic.Int64 // sent to servers, apart from subscriptions
	blocked     atomic.Int64 // subscriptions that servers hold
	retired     atomic.Bool  // dc2 has left
	hang        atomic.Bool  // absent servers keep callers waiting
	directFails atomic.Bool  // only subscriptions reach the servers
	mu          sync.Mutex
	up          context.Context // ends when the servers go away
	goAway      context.CancelFunc
}

func newFixture(t testing.TB) *fixture { return newFixtureWithTokens(t, nil) }

func newFixtureWithTokens(t testing.TB, tokens map[string]*acl.Rights) *fixture {
	f := &fixture{t: t, dc1: servertest.New(t, "dc1", tokens), dc2: servertest.New(t, "dc2", tokens)}
	f.dc1.ServeQueries()
	server.Handle(f.dc1, op.ListDatacenters, func(context.Context, *server.Call, op.None) ([]string, error) {
		return []string{"dc1", "dc2"}, nil
	})
	f.comeBack()
	f.settings = Settings{
		Domain: "consul.", MaxStale: time.Hour, UDPAnswerLimit: 3, NodeMetaTXT: true,
		RecursorTimeout: testutil.Patience, SOA: SOA{Refresh: 3600, Retry: 600, Expire: 86400},
	}
	views := view.New(f)
	t.Cleanup(views.Close)
	var err error
	f.dns, err = New(Options{
		NodeName: "agent", Datacenter: "dc1", Views: views, Token: func() string { return f.token }, Logger: testutil.Logger(t),
	}, f.settings)
	f.must(err)
	t.Cleanup(f.dns.Close)

	udp, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	f.must(err)
	tcp, err := net.Listen("tcp", "127.0.0.1:0")
	f.must(err)
	f.dns.serve(udp, tcp)
	f.udp, f.tcp = udp.LocalAddr().String(), tcp.Addr().String()
	return f
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) Datacenter() string { return "dc1" }

func (f *fixture) Do(ctx context.Context, info op.Info, request rpc.Request) (rpc.Reply, error) {
	if request.Wait == 0 {
		f.requests.Add(1)
	} else {
		f.blocked.Add(1)
		defer f.blocked.Add(-1)
	}
	f.mu.Lock()
	up := f.up
	f.mu.Unlock()
	if up.Err() != nil || request.Wait == 0 && f.directFails.Load() {
		if f.hang.Load() {
			<-ctx.Done()
		}
		return rpc.Reply{}, model.ErrUnreachable
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(up, cancel)()
	if request.Datacenter == "dc2" && !f.retired.Load() {
		return f.dc2.Router.Do(ctx, info, request)
	}
	return f.dc1.Router.Do(ctx, info, request)
}

func (f *fixture) comeBack() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.up, f.goAway = context.WithCancel(context.Background())
}

func (f *fixture) configure(change func(*Settings)) {
	f.t.Helper()
	change(&f.settings)
	f.must(f.dns.Reload(f.settings))
}

// add registers a passing instance in dc1.
func (f *fixture) add(node, address string, service model.Service) {
	f.t.Helper()
	servertest.Register(f.t, f.dc1, model.Node{Name: node, Address: address}, service, model.Passing)
}

// addMany registers instances of web, each on a node of its own.
func (f *fixture) addMany(count int) {
	for i := range count {
		f.add(fmt.Sprint("node", i), fmt.Sprintf("10.0.%d.%d", i/250, i%250+1), model.Service{Name: "web", Port: 80})
	}
}

// newQuery reads "TYPE NAME".
func newQuery(text string) *dns.Msg {
	qtype, name, _ := strings.Cut(text, " ")
	return new(dns.Msg).SetQuestion(dns.Fqdn(name), dns.StringToType[qtype])
}

func (f *fixture) exchange(network string, query *dns.Msg) *dns.Msg {
	f.t.Helper()
	client := dns.Client{Net: network, Timeout: testutil.Patience}
	reply, _, err := client.Exchange(query, map[string]string{"udp": f.udp, "tcp": f.tcp}[network])
	f.must(err)
	return reply
}

func (f *fixture) ask(text string) *dns.Msg {
	f.t.Helper()
	return f.exchange("udp", newQuery(text).SetEdns0(4096, false))
}

// expect compares a reply, as summary gives it, with want.
func (f *fixture) expect(question, want string) {
	f.t.Helper()
	if got := summary(f.ask(question)); got != want {
		f.t.Errorf("%s\n got: %s\nwant: %s", question, got, want)
	}
}

func (f *fixture) eventually(question, want string) {
	f.t.Helper()
	testutil.Eventually(f.t, func() error {
		if got := summary(f.ask(question)); got != want {
			return fmt.Errorf("%s: got %s, want %s", question, got, want)
		}
		return nil
	})
}

// summary gives any failure code, the answers sorted unless they start with a
// CNAME, the authority's types in brackets, and additional records after a "+".
func summary(reply *dns.Msg) string {
	var parts, extras []string
	for _, record := range reply.Answer {
		parts = append(parts, recordData(record))
	}
	if len(parts) > 0 && !strings.HasPrefix(parts[0], "CNAME") {
		slices.Sort(parts)
	}
	if reply.Rcode != dns.RcodeSuccess {
		parts = append(parts, dns.RcodeToString[reply.Rcode])
	}
	for _, record := range reply.Ns {
		parts = append(parts, "["+dns.TypeToString[record.Header().Rrtype]+"]")
	}
	for _, record := range reply.Extra {
		if record.Header().Rrtype != dns.TypeOPT {
			extras = append(extras, "+"+record.Header().Name+" "+recordData(record))
		}
	}
	slices.Sort(extras)
	return cmp.Or(strings.Join(append(parts, extras...), ", "), "empty")
}

func recordData(record dns.RR) string {
	if soa, ok := record.(*dns.SOA); ok {
		return "SOA " + soa.Ns
	}
	return strings.Join(strings.Split(record.String(), "\t")[3:], " ")
}

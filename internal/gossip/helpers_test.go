package gossip

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"muster/internal/lib/testutil"
	"muster/internal/model"
)

// logBuffer outlives its test, as Serf's timers can log after Close.
type logBuffer struct {
	sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.Lock()
	defer b.Unlock()
	return b.text.String()
}

type agent struct {
	*Pool
	logs *logBuffer
}

type option func(*Options)

func server(cluster string) option {
	return func(o *Options) { o.Self.Server, o.Self.ClusterID = &model.ServerInfo{RPCPort: 8300}, cluster }
}

func nodeID(id string) option     { return func(o *Options) { o.Self.NodeID = id } }
func datacenter(dc string) option { return func(o *Options) { o.Self.Datacenter = dc } }
func onWAN(o *Options)            { o.WAN = true }

func at(addr netip.AddrPort) option {
	return func(o *Options) { o.Bind, o.Self.Addr = addr, addr }
}

// slowToJudge stops Serf from finding a death, to show that the pool does.
func slowToJudge(o *Options) { o.Timing.ProbeInterval = time.Hour }

func start(t *testing.T, name string, options ...option) agent {
	t.Helper()
	logs := &logBuffer{}
	loopback := netip.MustParseAddrPort("127.0.0.1:0")
	opts := Options{
		Self: model.Member{
			Boot: model.Boot{NodeID: "id-" + name, BootID: rand.Text()},
			Name: name, Datacenter: "dc1", Addr: loopback,
		},
		// Peers keep calling a dead agent's port, so no other test may get it.
		Bind:             netip.AddrPortFrom(loopback.Addr(), uint16(testutil.ReservePorts(t))),
		Timing:           Timing{GossipInterval: 20 * time.Millisecond, ProbeInterval: 300 * time.Millisecond, ProbeTimeout: 150 * time.Millisecond},
		ReconnectTimeout: time.Hour,
		Logger:           slog.New(slog.NewTextHandler(logs, nil)),
	}
	for _, option := range options {
		option(&opts)
	}
	pool, err := New(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		pool.Close()
		if t.Failed() {
			t.Logf("log of %s:\n%s", name, logs)
		}
	})
	return agent{pool, logs}
}

func (a agent) addr() string { return a.Self().Addr.String() }

func (a agent) try(target string) Outcome { return a.Join(context.Background(), []string{target})[0] }

// mustJoin returns once each lists the other: memberlist answers a join before it merges the joiner.
func (a agent) mustJoin(t *testing.T, other agent) agent {
	t.Helper()
	if o := a.try(other.addr()); o.Result != Joined || o.Peer.Boot != other.Self().Boot {
		t.Fatalf("join %s: %+v", other.Self().Name, o)
	}
	waitFor(t, other.Self().Name+" to list the joiner", func() bool {
		return slices.ContainsFunc(other.Members(), func(m model.Member) bool { return m.Boot == a.Self().Boot })
	})
	return a
}

func wantRefusal(t *testing.T, o Outcome, phrases ...string) {
	t.Helper()
	if o.Result != Refused {
		t.Fatalf("want a refusal, got %+v", o)
	}
	for _, phrase := range phrases {
		if !strings.Contains(o.Reason, phrase) {
			t.Errorf("%q does not mention %q", o.Reason, phrase)
		}
	}
}

func describe(members []model.Member) string {
	parts := make([]string, len(members))
	for i, m := range members {
		parts[i] = m.Name
		if m.Status != model.MemberAlive {
			parts[i] += ":" + m.Status.String()
		}
	}
	return strings.Join(parts, " ")
}

// see waits until each agent lists the members as in "a b:failed".
func see(t *testing.T, want string, agents ...agent) {
	t.Helper()
	testutil.Eventually(t, func() error {
		for _, a := range agents {
			if got := describe(a.Members()); got != want {
				return fmt.Errorf("%s sees %q, want %q", a.Self().Name, got, want)
			}
		}
		return nil
	})
}

func waitFor(t *testing.T, what string, done func() bool) {
	t.Helper()
	testutil.Eventually(t, func() error {
		if !done() {
			return fmt.Errorf("waiting for %s", what)
		}
		return nil
	})
}

// relay forwards TCP connections as a load balancer does. It hangs up on those
// that come while target returns "".
func relay(t *testing.T, target func() string) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			in, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer in.Close()
				out, err := net.Dial("tcp", target())
				if err != nil {
					return
				}
				go func() { _, _ = io.Copy(out, in); out.Close() }()
				_, _ = io.Copy(in, out)
			}()
		}
	}()
	return listener.Addr().String()
}

func nowhere(t *testing.T) string { return relay(t, func() string { return "" }) }

package consensus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/internal/model"
	"muster/internal/rpc"
	"muster/internal/state"
)

// A cluster is real nodes on loopback, with gossip that is instant.
type cluster struct {
	t *testing.T

	mu      sync.Mutex
	members map[string]model.Member // by name
	changed chan struct{}
}

type server struct {
	*Node
	cluster *cluster
	name    string
	opts    Options
	info    model.ServerInfo
	port    *port

	beforeStart func()
}

func newCluster(t *testing.T) *cluster {
	t.Parallel()
	return &cluster{t: t, members: map[string]model.Member{}, changed: make(chan struct{})}
}

func (c *cluster) All() (all []model.Member) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range c.members {
		all = append(all, m)
	}
	return all
}

func (c *cluster) Changed() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.changed
}

func (c *cluster) edit(name string, change func(*model.Member)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	m := c.members[name]
	if m.Server != nil {
		m.Server = new(*m.Server)
	}
	change(&m)
	c.members[name] = m
	close(c.changed)
	c.changed = make(chan struct{})
}

// pool is the cluster's gossip as one server has it.
type pool struct {
	*cluster
	name string
}

func (p pool) Self() model.Member {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.members[p.name]
}

func (p pool) Probe(_ context.Context, addr netip.AddrPort) (model.Boot, error) {
	for _, m := range p.All() {
		if m.Addr == addr && m.Status == model.MemberAlive {
			return m.Boot, nil
		}
	}
	return model.Boot{}, model.ErrUnreachable
}

func (p pool) Update(change func(*model.Member)) error {
	p.edit(p.name, change)
	return nil
}

// A port outlasts its server's restarts. Moves are left to the tests on real
// processes, since Raft itself trips the race detector when a peer's address changes.
type port struct {
	addr  string
	node  atomic.Pointer[Node]
	conns sync.Map
}

func listen(t *testing.T) *port {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p := &port{addr: listener.Addr().String()}
	mux := rpc.NewMux(rpc.MuxOptions{Datacenter: "dc1", ClusterID: func() string { return "" }, Logger: slog.New(slog.DiscardHandler)})
	mux.Handle(Protocol, func(conn net.Conn) {
		defer conn.Close()
		p.conns.Store(conn, true)
		defer p.conns.Delete(conn)
		if n := p.node.Load(); n != nil {
			n.ServeConn(conn)
		}
	})
	mux.Handle(SuccessionProtocol, func(conn net.Conn) {
		defer conn.Close()
		if n := p.node.Load(); n != nil {
			n.ServeSuccession(conn)
		}
	})
	mux.Serve(listener)
	t.Cleanup(mux.Close)
	return p
}

func (p *port) hangUp() {
	p.node.Store(nil)
	for conn := range p.conns.Range {
		conn.(net.Conn).Close()
	}
}

func (c *cluster) add(name string, expect int, changes ...func(*server)) *server {
	s := &server{cluster: c, name: name, port: listen(c.t), info: model.ServerInfo{Expect: expect}, opts: Options{
		Dir: filepath.Join(c.t.TempDir(), "raft"), NodeID: "id-" + name, Expect: expect,
		Autopilot:  model.AutopilotConfig{LastContactThreshold: time.Second, MaxTrailingLogs: 250},
		ForceLeave: func(context.Context, string) error { return nil },
		Logger:     slog.New(slog.NewTextHandler(c.t.Output(), nil)).With("server", name),
	}}
	for _, change := range changes {
		change(s)
	}
	c.t.Cleanup(s.kill)
	s.start()
	return s
}

// form starts servers that bootstrap together, and waits for their leader.
func (c *cluster) form(size int, changes ...func(*server)) (servers []*server) {
	for i := range size {
		servers = append(servers, c.add(string(rune('a'+i)), size, changes...))
	}
	leaderOf(c.t, servers...)
	return servers
}

func (s *server) start() {
	t := s.cluster.t
	var err error
	s.opts.Store, s.opts.Dialer = state.NewStore(), &rpc.Dialer{Datacenter: "dc1"}
	s.Node, err = Open(s.opts)
	require.NoError(t, err)
	s.opts.Dialer.ClusterID = s.ClusterID
	s.port.node.Store(s.Node)
	s.cluster.edit(s.name, func(m *model.Member) {
		addr := netip.MustParseAddrPort(s.port.addr)
		*m = model.Member{Boot: model.Boot{NodeID: s.opts.NodeID, BootID: shortID()}, Name: s.name, Addr: addr, Status: model.MemberAlive, Server: new(s.info)}
		if m.Server.RPCPort == 0 {
			m.Server.RPCPort = addr.Port()
		}
		s.Advertise(m)
	})
	if s.beforeStart != nil {
		s.beforeStart()
	}
	asked := make(chan struct{})
	close(asked)
	require.NoError(t, s.Start(pool{s.cluster, s.name}, asked))
}

// kill stops the server without a word to the others.
func (s *server) kill() {
	if s.Node == nil {
		return
	}
	s.cancel()
	s.port.hangUp()
	require.NoError(s.cluster.t, s.stop())
	s.Node = nil
	s.cluster.edit(s.name, func(m *model.Member) { m.Status = model.MemberFailed })
}

func leaderOf(t *testing.T, servers ...*server) (leader *server) {
	t.Helper()
	testutil.Eventually(t, func() error {
		for _, leader = range servers {
			if leader.Node != nil && leader.Leading() {
				return nil
			}
		}
		return errors.New("no leader")
	})
	return leader
}

func without(servers []*server, unwanted *server) []*server {
	return slices.DeleteFunc(slices.Clone(servers), func(s *server) bool { return s == unwanted })
}

func note(text string) model.NodeEvent { return model.NodeEvent{NodeID: "note", Reason: text} }

// write retries through elections, so a note may be written twice.
func write(t *testing.T, text string, servers ...*server) {
	t.Helper()
	testutil.Eventually(t, func() error {
		_, err := state.RecordEvent.Submit(t.Context(), leaderOf(t, servers...), note(text))
		return err
	})
}

func (s *server) notes() (notes []string) {
	for _, event := range s.opts.Store.Snapshot().NodeEvents("note") {
		notes = append(notes, event.Reason)
	}
	return slices.Compact(notes)
}

func awaitNotes(t *testing.T, want []string, servers ...*server) {
	t.Helper()
	testutil.Eventually(t, func() error {
		for _, s := range servers {
			if got := s.notes(); !slices.Equal(got, want) {
				return fmt.Errorf("%s holds %q, want %q", s.name, got, want)
			}
		}
		return nil
	})
}

// awaitPeers waits until the leader's configuration is as in "a b c:nonvoter".
func awaitPeers(t *testing.T, want string, servers ...*server) {
	t.Helper()
	testutil.Eventually(t, func() error {
		leader := leaderOf(t, servers...)
		var names []string
		for _, peer := range leader.Peers() {
			name := strings.TrimPrefix(peer.NodeID, "id-")
			if !peer.Voter {
				name += ":nonvoter"
			}
			names = append(names, name)
		}
		slices.Sort(names)
		if got := strings.Join(names, " "); got != want || leader.fsm.unsettled.Load() {
			return fmt.Errorf("the peers are %q, want %q, settled", got, want)
		}
		return nil
	})
}

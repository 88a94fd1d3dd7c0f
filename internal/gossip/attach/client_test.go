package attach

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/test/bufconn"

	"muster/internal/gossip"
	"muster/internal/lib/pace"
	"muster/internal/model"
)

const rpcPort = 8300

// A server speaks the protocol, and has the faults that a test gives it.
type server struct {
	member   model.Member
	listener *bufconn.Listener
	links    sync.Map // of those that have sent a heartbeat

	down       atomic.Bool // it takes no connection
	mute       atomic.Bool // it answers no heartbeat
	leaderless atomic.Bool
	busy       atomic.Bool // it keeps new clients in line
	frozen     atomic.Bool // it takes connections, and says nothing
	calls      atomic.Int64
}

func (s *server) clients() (n int) {
	for range s.links.Range {
		n++
	}
	return n
}

func (s *server) each(do func(*Link)) {
	for link := range s.links.Range {
		do(link.(*Link))
	}
}

type cluster struct {
	t        *testing.T
	servers  []*server
	keys     *gossip.Keyring
	discover func(context.Context, string) ([]string, error)
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{t: t, keys: ring(t, "a")}
	c.discover = func(context.Context, string) ([]string, error) { return []string{"127.0.0.1:8300"}, nil }
	for i := range byte(3) {
		s := &server{listener: bufconn.Listen(1 << 14), member: model.Member{
			Boot: model.Boot{NodeID: fmt.Sprint("s", i)}, Name: fmt.Sprint("s", i), ClusterID: "ours", Status: model.MemberAlive,
			Addr: netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1 + i}), 8301), Server: &model.ServerInfo{RPCPort: rpcPort},
		}}
		c.servers = append(c.servers, s)
		t.Cleanup(func() { s.listener.Close() })
		go func() {
			for conn, err := s.listener.Accept(); err == nil; conn, err = s.listener.Accept() {
				go c.serve(s, conn)
			}
		}()
	}
	return c
}

func (c *cluster) serve(s *server, conn net.Conn) {
	s.calls.Add(1)
	for s.busy.Load() && !s.frozen.Load() && SendTurn(conn, TurnWait) == nil {
		pace.Sleep(c.t.Context(), HeartbeatInterval)
	}
	if s.frozen.Load() || SendTurn(conn, TurnGo) != nil {
		return
	}
	link, _, err := Accept(context.Background(), conn, c.keys)
	if err != nil {
		return
	}
	defer s.links.Delete(link)
	for m, err := link.Next(); err == nil; m, err = link.Next() {
		echo := Echo{Relayed: !s.leaderless.Load(), Clients: s.clients()}
		switch {
		case m.Kind == KindHello:
			welcome := Welcome{Servers: Servers{Self: s.member}, Echo: echo}
			for _, other := range c.servers {
				welcome.Servers.Members = append(welcome.Servers.Members, other.member)
			}
			link.Send(NewFrame(KindWelcome, welcome))
		case !s.mute.Load():
			s.links.Store(link, true)
			link.Reply(m, echo)
		}
	}
}

func (c *cluster) dial(ctx context.Context, addr, _ string) (net.Conn, error) {
	for _, s := range c.servers {
		if s.member.RPCAddr().String() == addr && !s.down.Load() {
			return s.listener.DialContext(ctx)
		}
	}
	return nil, errors.New("connection refused")
}

// newClient returns one whose join list asks a cloud, which names the first server.
func (c *cluster) newClient() *Client {
	return New(Options{
		Self: model.Member{Name: "web", Addr: netip.MustParseAddrPort("127.0.0.9:8301")},
		Keys: c.keys, RPCPort: rpcPort, Dial: c.dial, SaveClusterID: func(string) error { return nil }, Logger: slog.New(slog.DiscardHandler),
		Join: gossip.JoinOptions{
			RetryJoin: []string{"provider=test"}, RetryInterval: 30 * time.Second, RetryMax: 2,
			Discover: c.discover,
		},
	})
}

func (c *cluster) start() *Client {
	client := c.newClient()
	var running sync.WaitGroup
	running.Go(func() { _ = client.Run(c.t.Context()) })
	c.t.Cleanup(running.Wait)
	return client
}

// settled starts a client, and returns it once it is with the server that it prefers.
func (c *cluster) settled() (*Client, *server) {
	client := c.start()
	pass(time.Minute)
	for _, s := range c.servers {
		if s.clients() == 1 {
			return client, s
		}
	}
	panic("the client is attached to no server")
}

func (c *cluster) spread() (clients []int) {
	for _, s := range c.servers {
		clients = append(clients, s.clients())
	}
	return clients
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func serverOf(c *Client) string { return c.Stats()["attached_to"] }

func TestClientsSpreadAndComeBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 60
		c := newCluster(t)
		for range size {
			c.start()
		}
		pass(15 * time.Second)
		before := c.spread()
		require.Equal(t, size, before[0]+before[1]+before[2])
		require.NotContains(t, before, 0) // by chance, once in 10^10 runs

		c.servers[0].down.Store(true)
		c.servers[0].each(func(l *Link) { l.Close(net.ErrClosed) })
		pass(time.Second)
		require.Equal(t, size, c.servers[1].clients()+c.servers[2].clients())

		c.servers[0].down.Store(false)
		pass(15 * time.Second)
		require.Equal(t, before, c.spread())
	})
}

func TestAClientLeavesASilentServerBeforeItIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, own := newCluster(t).settled()
		own.mute.Store(true)
		pass(SilenceTimeout)
		require.NotContains(t, []string{"", own.member.Name}, serverOf(client))

		// It tries that server again and again, and must not let go of the one that works.
		for range 120 {
			pass(500 * time.Millisecond)
			client.mu.Lock()
			working := func(at *attachment) bool { return at.healthy() && at.server.Name != own.member.Name }
			held := working(client.current) || working(client.previous)
			client.mu.Unlock()
			require.True(t, held)
		}
	})
}

func TestAClientMovesOnlyToAServerThatReachesTheLeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t)
		client, own := c.settled()
		first := client.attachment()
		for _, s := range c.servers {
			s.leaderless.Store(true)
		}
		pass(time.Minute)
		require.Same(t, first, client.attachment())

		for _, s := range c.servers {
			s.leaderless.Store(s == own)
		}
		pass(10 * time.Second)
		require.NotContains(t, []string{"", own.member.Name}, serverOf(client))
		require.Zero(t, own.clients())
	})
}

func TestAnEventIsTakenOnceAndFiltered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, own := newCluster(t).settled()
		ours := model.Event{ID: "1", Name: "deploy", NodeFilter: "^web$"}
		for _, event := range []model.Event{ours, {ID: "2", Name: "deploy", NodeFilter: "^db$"}, ours} {
			own.each(func(l *Link) { l.Send(NewFrame(KindEvent, event)) })
		}
		synctest.Wait()
		events, _ := client.Events()
		require.Equal(t, []model.Event{ours}, events)
	})
}

func TestRetryMaxEndsOnlyAClientThatNeverAttached(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t)
		veteran, own := c.settled()
		for _, s := range c.servers {
			s.down.Store(true)
		}
		own.each(func(l *Link) { l.Close(net.ErrClosed) })
		require.ErrorContains(t, c.newClient().Run(t.Context()), "(retry_max): 127.0.0.1:8300: connection refused")
		for _, m := range veteran.ranked() {
			require.Equal(t, model.MemberFailed, m.Status)
		}

		c.servers[2].down.Store(false) // not in its join list
		pass(3 * time.Second)
		require.Equal(t, "s2", serverOf(veteran))
	})
}

func TestASlowCloudDoesNotKeepAClientFromItsServers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t)
		c.discover = func(ctx context.Context, _ string) ([]string, error) {
			if c.servers[0].down.Load() {
				<-ctx.Done()
			}
			return []string{"127.0.0.1:8300"}, ctx.Err()
		}
		client, own := c.settled()
		for _, s := range c.servers {
			s.down.Store(true)
		}
		own.each(func(l *Link) { l.Close(net.ErrClosed) })
		pass(time.Second)
		c.servers[2].down.Store(false)
		pass(3 * time.Second)
		require.Equal(t, "s2", serverOf(client))
	})
}

func TestALoneClientOfALargeFleetIsBackInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t)
		client, own := c.settled()
		for range 10 { // its pauses are random
			client.attachment().echo.Store(&Echo{Relayed: true, Clients: 10_000})
			for _, s := range c.servers {
				s.down.Store(true)
			}
			own.each(func(l *Link) { l.Close(net.ErrClosed) })
			pass(urgentSearch - time.Millisecond)
			own.down.Store(false)
			pass(time.Second)
			require.Equal(t, own.member.Name, serverOf(client))
		}
	})
}

// restart closes a client's connection, and keeps every server down until it has searched in vain.
func (c *cluster) restart(own *server, pause time.Duration) {
	for _, s := range c.servers {
		s.down.Store(true)
		s.calls.Store(0)
	}
	own.each(func(l *Link) { l.Close(net.ErrClosed) })
	pass(pause)
	for _, s := range c.servers {
		s.down.Store(false)
	}
}

func (c *cluster) calls() (n int64) {
	for _, s := range c.servers {
		n += s.calls.Load()
	}
	return n
}

func TestAfterARestartOfAllServersAClientWaitsInLineAtItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t)
		client, own := c.settled()
		own.busy.Store(true)
		c.restart(own, time.Second)
		pass(40 * time.Second)
		require.False(t, client.attachment().healthy())

		own.busy.Store(false)
		pass(time.Minute)
		require.Equal(t, own.member.Name, serverOf(client))
		require.EqualValues(t, 1, c.calls())
	})
}

func TestAClientLeavesTheLineOfAServerThatFreezes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t)
		client, own := c.settled()
		own.busy.Store(true)
		c.restart(own, time.Second)
		pass(10 * time.Second)
		own.frozen.Store(true)
		pass(HandshakeTimeout + time.Second)
		require.True(t, client.attachment().healthy())
	})
}

func TestAFrozenServerDoesNotUseUpALoneClientsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t)
		client, own := c.settled()
		for range 20 { // its pauses are random
			client.attachment().echo.Store(&Echo{Relayed: true, Clients: largeCrowd})
			own.frozen.Store(true)
			c.restart(own, 2*time.Second)
			pass(lastPause + urgentSearch/2 + serverStagger)
			require.True(t, client.attachment().healthy())
			own.frozen.Store(false)
			pass(10 * time.Minute)
		}
	})
}

func TestAClientThatLosesItsServerGivesUpAMove(t *testing.T) {
	faults := map[string]func(*server){
		"in line": func(s *server) { s.busy.Store(true) },
		"frozen":  func(s *server) { s.frozen.Store(true) },
	}
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := newCluster(t)
				client, preferred := c.settled()
				preferred.each(func(l *Link) { l.Close(net.ErrClosed) })
				pass(time.Second)
				fault(preferred)
				for calls := preferred.calls.Load(); preferred.calls.Load() == calls; {
					pass(100 * time.Millisecond)
				}

				preferred.down.Store(true)
				client.attachment().Close(net.ErrClosed)
				pass(time.Second)
				require.True(t, client.attachment().healthy())
			})
		})
	}
}

func TestALineAtOtherServersDoesNotUseUpALoneClientsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t)
		client, own := c.settled()
		client.attachment().echo.Store(&Echo{Relayed: true, Clients: 10_000})
		for _, s := range c.servers {
			s.busy.Store(s != own)
		}
		own.each(func(l *Link) { l.Close(net.ErrClosed) })
		pass(urgentSearch)
		require.Equal(t, own.member.Name, serverOf(client))
	})
}

func TestAClientLeavesALineThatNeverEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t)
		client, own := c.settled()
		own.busy.Store(true)
		c.restart(own, time.Second)
		pass(MaxLineWait + 5*time.Second)
		require.NotContains(t, []string{"", own.member.Name}, serverOf(client))
	})
}

package attached

import (
	"bytes"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/gossip"
	"muster/internal/gossip/attach"
	"muster/internal/lib/testutil"
	"muster/internal/model"
	"muster/internal/state"
)

var (
	oldKey, newKey = bytes.Repeat([]byte{1}, 32), bytes.Repeat([]byte{2}, 32)
	quiet          = slog.New(slog.DiscardHandler)
)

// host is the hub of a lone leader.
type host struct {
	*Hub
	t        *testing.T
	listener net.Listener
	serving  sync.WaitGroup
}

func newHost(t *testing.T) *host {
	addr := netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), uint16(testutil.ReservePorts(t)))
	pool, err := gossip.New(gossip.Options{
		Self: model.Member{
			Boot: model.Boot{NodeID: "server", BootID: "first"}, Name: "server", Datacenter: "dc1", ClusterID: "ours", Addr: addr,
			Server: &model.ServerInfo{RPCPort: 8300, Level: level},
		},
		Bind: addr, ReconnectTimeout: time.Hour, Logger: quiet,
		Encryption: gossip.Encryption{Key: oldKey, VerifyIncoming: true, VerifyOutgoing: true},
	})
	require.NoError(t, err)
	t.Cleanup(func() { pool.Close() })
	yes := func() bool { return true }
	h := &host{t: t, Hub: New(Options{Store: state.NewStore(), Leading: yes, HasLeader: yes, ReapAfter: time.Hour, Logger: quiet})}
	h.SetPool(pool)
	h.listener, err = net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() {
		h.listener.Close()
		h.serving.Wait()
	})
	return h
}

func helloFrom(address string) attach.Hello {
	return attach.Hello{BootSecret: address, Member: model.Member{
		Boot: model.Boot{NodeID: "11111111-1111-1111-1111-111111111111", BootID: model.BootIDOf(address)},
		Name: "web", Datacenter: "dc1", Addr: netip.AddrPortFrom(netip.MustParseAddr(address), 8301),
	}}
}

func (h *host) greet(hello attach.Hello) (*attach.Link, attach.Welcome) {
	conn, err := net.Dial("tcp", h.listener.Addr().String())
	require.NoError(h.t, err)
	h.t.Cleanup(func() { conn.Close() })
	accepted, err := h.listener.Accept()
	require.NoError(h.t, err)
	h.serving.Go(func() { h.ServeClient(accepted) })
	keys, err := gossip.OpenKeyring(gossip.Encryption{Key: oldKey, VerifyIncoming: true, VerifyOutgoing: true}, quiet)
	require.NoError(h.t, err)
	turn, err := attach.ReadTurn(h.t.Context(), conn)
	require.NoError(h.t, err)
	require.Equal(h.t, attach.TurnGo, turn)
	link, err := attach.Open(h.t.Context(), conn, keys)
	require.NoError(h.t, err)
	link.Send(attach.NewFrame(attach.KindHello, hello))
	var welcome attach.Welcome
	require.NoError(h.t, link.Expect(attach.KindWelcome, &welcome))
	return link, welcome
}

// join returns once the hub has heard the client.
func (h *host) join(hello attach.Hello) *attach.Link {
	link, welcome := h.greet(hello)
	require.Nil(h.t, welcome.Refusal)
	link.Send(attach.NewFrame(attach.KindHeartbeat, false))
	require.NoError(h.t, link.Expect(attach.KindServers, new(attach.Servers)))
	h.echo() // the heartbeat holds the lock until it has been recorded
	return link
}

func TestNobodyAttachesAsAnotherBoot(t *testing.T) {
	hello := helloFrom("127.0.0.1")
	hello.BootSecret = hello.Member.BootID
	_, welcome := newHost(t).greet(hello)
	require.Equal(t, "the boot ID is not this client's own", welcome.Refusal.Reason)
	require.Empty(t, welcome.Servers.Members)
}

func TestAClientThatConnectsFromAnotherAddressIsBehindNAT(t *testing.T) {
	h := newHost(t)
	for address, behind := range map[string]bool{"127.0.0.1": false, "172.17.0.2": true} {
		hello := helloFrom(address)
		h.join(hello)
		sighting, _ := h.find(hello.Member.Boot)
		require.Equal(t, model.MemberAlive, sighting.Status)
		require.Equal(t, behind, sighting.BehindNAT, address)
	}
}

func TestAClientThatMissedARotationHearsNoMoreEvents(t *testing.T) {
	h := newHost(t)
	link := h.join(helloFrom("127.0.0.1"))
	h.OnEvent(model.Event{Name: "before"})
	require.NoError(t, link.Expect(attach.KindEvent, new(model.Event)))

	for _, verb := range []model.KeyVerb{model.KeyInstall, model.KeyUse} {
		require.Empty(t, h.lan.Ring().Answer(model.KeyRequest{Verb: verb, Key: newKey}, quiet).Error)
	}
	h.OnEvent(model.Event{Name: "after"})
	_, err := link.Next()
	require.Error(t, err)
}

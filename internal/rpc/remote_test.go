package rpc

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"muster/internal/lib/testutil"
	"muster/internal/model"
)

// remoteRouter is a server of dc0, whose WAN pool shows servers of dc1 at addrs.
func remoteRouter(t *testing.T, status model.MemberStatus, addrs ...netip.AddrPort) *Router {
	var members fixedMembers
	for _, addr := range addrs {
		members = append(members, model.Member{Datacenter: "dc1", Addr: addr, Status: status, Server: &model.ServerInfo{RPCPort: addr.Port()}})
	}
	router := NewRouter(RouterOptions{Dialer: &Dialer{Datacenter: "dc0"}, WAN: members})
	t.Cleanup(router.Close)
	return router
}

// silentServer accepts connections and says nothing, like one behind a cut link.
func silentServer(t *testing.T) netip.AddrPort {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener.Addr().(*net.TCPAddr).AddrPort()
}

func TestRemoteFailuresNameTheDatacenter(t *testing.T) {
	leaderless := startTestServer(t, func(context.Context, Request) (Reply, error) { return Reply{}, model.ErrNoLeader })
	gone := startTestServer(t, echo)
	gone.Close()
	for _, c := range []struct {
		router   *Router
		repeated bool
		kind     model.Kind
		text     string
	}{
		{remoteRouter(t, model.MemberAlive), false, model.ErrNoDatacenter, `No path to datacenter "dc1"`},
		{remoteRouter(t, model.MemberLeft, leaderless.addr), false, model.ErrNoDatacenter, `No path to datacenter "dc1"`},
		{remoteRouter(t, model.MemberFailed, leaderless.addr), false, model.ErrFailed, `"dc1": the WAN pool lists all its servers as failed`},
		{remoteRouter(t, model.MemberAlive, gone.addr), false, model.ErrFailed, `no server currently reachable: datacenter "dc1"`},
		{remoteRouter(t, model.MemberAlive, gone.addr), true, model.ErrUncertain, `no server currently reachable: datacenter "dc1"`},
		{remoteRouter(t, model.MemberAlive, gone.addr, leaderless.addr), false, model.ErrNoLeader, `No cluster leader (in datacenter "dc1")`},
	} {
		_, err := c.router.ForwardRemote(t.Context(), Request{Datacenter: "dc1", Repeated: c.repeated})
		if !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.text) {
			t.Errorf("got %v (%s), want %q (%s)", err, model.KindOf(err), c.text, c.kind)
		}
	}
}

func TestAKnownOutageIsNotWaitedFor(t *testing.T) {
	router := remoteRouter(t, model.MemberAlive, silentServer(t), silentServer(t))
	router.outages.Store("dc1", time.Now())
	if _, err := router.ForwardRemote(t.Context(), Request{Datacenter: "dc1"}); err == nil || !strings.Contains(err.Error(), errOutage.Error()) {
		t.Errorf("got %v, want it to stop before the dial does", err)
	}

	// One server that answers ends the outage, wherever it is in the list.
	router = remoteRouter(t, model.MemberAlive, silentServer(t), startTestServer(t, echo).addr, silentServer(t))
	router.outages.Store("dc1", time.Now())
	testutil.Eventually(t, func() error {
		_, err := router.ForwardRemote(t.Context(), Request{Datacenter: "dc1"})
		return err
	})
	if _, down := router.outages.Load("dc1"); down {
		t.Error("the outage is still on record")
	}
}

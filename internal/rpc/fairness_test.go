package rpc

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"muster/internal/model"
	"muster/internal/rpc/budget"
)

func TestAFloodFromOneAddressKeepsNoOtherOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mux := NewMux(MuxOptions{})
		mux.arrivals.rate.SetLimit(100)
		var arriving sync.WaitGroup
		for range 2000 {
			arriving.Go(func() { _ = mux.awaitAdmission(connFrom{from: "127.0.0.3:1"}) })
		}
		synctest.Wait()
		for n := range 50 {
			arriving.Go(func() { assert.NoError(t, mux.awaitAdmission(connFrom{from: fmt.Sprintf("127.0.1.%d:1", n)})) })
		}
		arriving.Wait()
		require.Empty(t, mux.arrivals.lines)
	})
}

func TestServersOfEveryDatacenterAreKnownByAddress(t *testing.T) {
	member := func(datacenter, addr string, server *model.ServerInfo) model.Member {
		return model.Member{Datacenter: datacenter, Addr: netip.MustParseAddrPort(addr), Status: model.MemberAlive, Server: server}
	}
	router := NewRouter(RouterOptions{
		Dialer: &Dialer{Datacenter: "dc1"},
		LAN:    fixedMembers{member("dc1", "127.0.0.1:1", &model.ServerInfo{}), member("dc1", "127.0.0.2:1", nil)},
		WAN:    fixedMembers{member("dc2", "127.0.0.3:1", &model.ServerInfo{})},
	})
	defer router.Close()
	for addr, want := range map[string]bool{"127.0.0.1": true, "127.0.0.2": false, "127.0.0.3": true, "127.0.0.4": false} {
		require.Equal(t, want, router.IsServer(netip.MustParseAddr(addr)), addr)
	}
}

func TestACallerInALargeFleetWaitsOnlyForTheHoldTimeout(t *testing.T) {
	const hold = 7 * time.Second
	for slot := range 10 {
		synctest.Test(t, func(t *testing.T) {
			router := routerTo(t, hold)
			router.slot = float64(slot) / 10
			router.pool.fleet.nodes.Store(10_000)
			began := time.Now()
			_, err := router.Do(t.Context(), aWrite, Request{})
			require.ErrorIs(t, err, model.ErrUnreachable)
			require.WithinRange(t, time.Now(), began.Add(hold), began.Add(hold+2*lastPause))
		})
	}
}

func TestAServerDoesNotPaceItselfAsItsFleetDoes(t *testing.T) {
	router, peer := routerTo(t, time.Second), destination{"dc1", "127.0.0.1:1"}
	require.NotNil(t, router.pool.fleetOf(peer))
	router.SetLocal(handlerFunc(echo))
	require.Nil(t, router.pool.fleetOf(peer))
}

type neverAnswered struct{}

func (neverAnswered) Resume(context.Context) (Reply, bool, error) { return Reply{}, false, nil }
func (neverAnswered) Close()                                      {}

func TestAConnectionParksNoMoreCallsThanThereIsMemoryToWake(t *testing.T) {
	const capacity = 1000 * callSize
	usual := memory().open.Blocking
	defer func() { memory().open.Blocking = usual }()
	quota := budget.NewQuota("blocking queries", capacity)
	memory().open.Blocking = quota

	synctest.Test(t, func(t *testing.T) {
		parked := 0
		ours, theirs := net.Pipe()
		go NewServer(handlerFunc(func(context.Context, Request) (Reply, error) {
			parked++
			return Reply{Parked: neverAnswered{}}, nil
		}), nil).ServeConn(ours)
		request, _ := newFrame(frameRequest, &Request{Wait: time.Hour}, nil, maxRequestSize)
		for request.call = range uint64(1500) {
			_, err := theirs.Write(request.appendTo(nil))
			require.NoError(t, err)
			synctest.Wait()
		}
		theirs.Close()
		time.Sleep(2 * workerLife)
		require.InDelta(t, 1000, parked, maxLightCalls)
		require.NoError(t, quota.Take(capacity), "all is given back")
	})
}

package proxy

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/internal/mesh/plan"
)

func (p *testProxy) startDrain() (done <-chan struct{}) {
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		p.Drain(context.Background())
	}()
	testutil.Eventually(p.t, func() error {
		conn, err := net.Dial("tcp", p.address)
		if err != nil {
			return nil //nolint:nilerr // that is what is waited for
		}
		conn.Close()
		return errors.New("it still listens")
	})
	return drained
}

func TestDrainFinishesRequestsAndKeepsUpstreamsForThem(t *testing.T) {
	eachVersion(t, func(t *testing.T, client *http.Client, protocol plan.Protocol) {
		begun, release, upstream := make(chan struct{}), make(chan struct{}), freeAddress(t)
		m := startMesh(t, protocol, httpApp(t, func(w http.ResponseWriter, _ *http.Request) {
			close(begun)
			<-release
			if err := dialAndPing(upstream); err != nil {
				_, _ = io.WriteString(w, err.Error())
			}
		}))
		m.db.edit(func(d draft) {
			d.Clusters["cache"], d.Endpoints["cache"] = clusterOf("cache", plan.TCP), endpointsAt(tcpApp(t, echo))
			d.Listeners["cache"] = &plan.Listener{
				Role: plan.Outbound, Network: "tcp", Address: upstream, Handlers: []plan.Handler{{Protocol: plan.TCP, Hosts: routesTo("cache")}},
			}
		})
		replies := make(chan reply)
		go func() { replies <- m.web.post(client, nil) }()
		<-begun
		drained := m.db.startDrain()
		ready := httptest.NewRecorder()
		m.db.Ready(ready, nil)
		require.Equal(t, http.StatusServiceUnavailable, ready.Code)
		close(release)
		got := <-replies
		require.Equal(t, http.StatusOK, got.StatusCode)
		require.Empty(t, got.body)
		<-drained
		<-m.web.startDrain()
	})
}

func TestDrainOfOneInstanceFailsNoRequest(t *testing.T) {
	eachVersion(t, func(t *testing.T, client *http.Client, protocol plan.Protocol) {
		app := httpApp(t, mirror)
		leaving := startProxy(t, protocol, app)
		p := startProxy(t, protocol, leaving.address, app)
		var callers sync.WaitGroup
		var sent atomic.Int32
		var stop atomic.Bool
		busy := make(chan struct{})
		for range 4 {
			callers.Go(func() {
				for !stop.Load() {
					if got := p.post(client, strings.NewReader("x")); got.body != "/x" {
						t.Error(got.body)
					}
					if sent.Add(1) == 40 {
						close(busy)
					}
				}
			})
		}
		<-busy
		<-leaving.startDrain()
		stop.Store(true)
		callers.Wait()
	})
}

func TestDrainWaitsForTCPUntilItIsToldToStop(t *testing.T) {
	t.Parallel()
	p := startProxy(t, plan.TCP, tcpApp(t, echo))
	conn := dial(t, p.address)
	require.NoError(t, ping(conn))
	drained := p.startDrain()
	require.NoError(t, ping(conn))
	p.Close()
	requireClosed(t, conn)
	<-drained
}

func TestTakenPortIsReportedAndTriedAgain(t *testing.T) {
	t.Parallel()
	p := startProxy(t, plan.TCP, tcpApp(t, echo))
	address := freeAddress(t)
	holder, err := net.Listen("tcp", address)
	require.NoError(t, err)
	next, second := *p.plan, *p.plan.Listeners["main"]
	second.Address = address
	next.Listeners = map[string]*plan.Listener{"main": p.plan.Listeners["main"], "second": &second}
	require.ErrorContains(t, p.Apply(&next), address)
	require.NoError(t, dialAndPing(p.address))
	holder.Close()
	require.NoError(t, p.Apply(&next))
	require.NoError(t, dialAndPing(address))
}

func TestUpstreamConnectionsOutliveAPlanUnlessTheirEndpointLeaves(t *testing.T) {
	eachVersion(t, func(t *testing.T, _ *http.Client, protocol plan.Protocol) {
		m := startMesh(t, protocol, named(t, "db"))
		m.web.tally(3)
		m.web.edit(func(d draft) { d.cluster.Balancer.Policy, d.Certificates["web"] = "random", m.ca.leaf("web") })
		m.web.tally(3)
		m.web.edit(func(d draft) { d.Endpoints["up"] = nil })
		awaitText(t, m.db.scrape, `muster_proxy_open_connections{destination="db",role="inbound",source="web"} 0`)
		require.Regexp(t, `muster_proxy_connections_total{.*} [12]\n`, m.db.scrape())
	})
}

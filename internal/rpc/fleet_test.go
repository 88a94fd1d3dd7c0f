package rpc

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
)

func TestAReadBufferGrowsInABurstAndShrinksInTheQuiet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		burst := bytes.Repeat([]byte("0123456789"), 10_000)
		go func() {
			_, _ = theirs.Write(burst)
			for _, ping := range []string{"a", "b"} {
				time.Sleep(idlePingAfter)
				_, _ = io.WriteString(theirs, ping)
			}
		}()
		in := newInbound(ours)
		for want := range slices.Chunk(burst, 100) {
			got := make([]byte, len(want))
			_, err := io.ReadFull(in, got)
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
		require.Len(t, in.buffer, maxBuffer)
		_, err := io.ReadFull(in, make([]byte, 2))
		require.NoError(t, err)
		require.Len(t, in.buffer, minBuffer)
	})
}

func TestAnIdleConnectionIsPingedSeldomAndASilentServerIsGivenUpOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		var pings atomic.Int64
		var frozen atomic.Bool
		go func() {
			for f, err := readFrame(theirs, maxRequestSize); err == nil; f, err = readFrame(theirs, maxRequestSize) {
				if f.typ == framePing && !frozen.Load() {
					pings.Add(1)
					_, _ = theirs.Write(frame{typ: framePong}.appendTo(nil))
				}
			}
		}()
		conn := newClientConn(ours, "server", nil)
		go conn.keepAlive()
		time.Sleep(6*idlePingAfter + time.Second)
		require.EqualValues(t, 6, pings.Load())

		frozen.Store(true)
		began := time.Now()
		_, err := conn.call(t.Context(), Request{})
		require.ErrorContains(t, err, "it stopped answering")
		require.Equal(t, (1+pongTimeoutTicks)*keepAliveTick, time.Since(began))
	})
}

func TestALargeFleetProbesItsServersLessOften(t *testing.T) {
	for nodes, want := range map[int64]int{0: 60, 1000: 60, 10_000: 6} {
		synctest.Test(t, func(t *testing.T) {
			ours, theirs := net.Pipe()
			pings := make(chan int)
			go func() {
				n := 0
				for _, err := readFrame(theirs, 0); err == nil; _, err = readFrame(theirs, 0) {
					n++
					_, _ = theirs.Write(frame{typ: framePong}.appendTo(nil))
				}
				pings <- n
			}()
			var fleet fleetSize
			fleet.nodes.Store(nodes)
			conn, contact := newClientConn(ours, "server", &fleet), &Contact{}
			contact.conn.Store(conn)
			go conn.keepAlive()
			for range 60 {
				time.Sleep(time.Second + time.Millisecond)
				contact.Probe()
			}
			ours.Close()
			require.InDelta(t, want, <-pings, 1, "with %d nodes", nodes)
		})
	}
}

func TestAgentsLearnTheSizeOfTheFleet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var nodes atomic.Int64
		ours, theirs := net.Pipe()
		go NewServer(handlerFunc(echo), func() int { return int(nodes.Load()) }).ServeConn(theirs)
		router := routerTo(t, 7*time.Second)
		conn := newClientConn(ours, "server", &router.pool.fleet)
		for _, step := range []struct {
			nodes int64
			round time.Duration
		}{{100, 0}, {1000, 1000 * slotLength}, {1100, 1000 * slotLength}, {100_000, 3500 * time.Millisecond}, {3, 0}} {
			nodes.Store(step.nodes)
			_, err := conn.call(t.Context(), Request{})
			require.NoError(t, err)
			require.Equal(t, step.round, router.RetryRound(), "with %d nodes", step.nodes)
		}
		ours.Close()
		time.Sleep(workerLife)
	})
}

func TestAFleetResumesItsQueriesOverARoundAndOtherRequestsDoNotWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const agents, round = 100, 5000 * slotLength
		began := time.Now()
		var mu sync.Mutex
		var arrivals []time.Duration
		var asking sync.WaitGroup
		for n := range agents {
			router := routerTo(t, 2*round)
			router.slot = float64(n) / agents
			router.pool.fleet.nodes.Store(5000)
			router.SetLocal(handlerFunc(func(_ context.Context, r Request) (Reply, error) {
				mu.Lock()
				defer mu.Unlock()
				if r.Resumes {
					arrivals = append(arrivals, time.Since(began))
				} else if time.Since(began) > 0 {
					t.Error("a caller's request was delayed")
				}
				return Reply{}, nil
			}))
			for _, resumes := range []bool{true, false} {
				asking.Go(func() { _, _ = router.Do(t.Context(), aRead, Request{Resumes: resumes}) })
			}
		}
		asking.Wait()
		require.Len(t, arrivals, agents)
		for i := 1; i < agents; i++ {
			require.InDelta(t, round/agents, arrivals[i]-arrivals[i-1], float64(time.Microsecond))
		}
	})
}

func TestOneTurnResumesAllOfAnAgentsQueries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		router := routerTo(t, 7*time.Second)
		router.pool.fleet.nodes.Store(10_000)
		var failure error
		router.SetLocal(handlerFunc(func(context.Context, Request) (Reply, error) {
			time.Sleep(10 * time.Millisecond)
			return Reply{}, failure
		}))
		resume := func() time.Duration {
			began := time.Now()
			_, err := router.Do(t.Context(), aRead, Request{Resumes: true})
			require.NoError(t, err)
			return time.Since(began)
		}
		resume()
		for range 200 {
			require.Equal(t, 10*time.Millisecond, resume())
		}

		failure = model.ErrNoLeader
		_, err := router.Do(t.Context(), aRead, Request{Contact: &Contact{}})
		require.ErrorIs(t, err, model.ErrNoLeader)
		failure = nil
		require.Greater(t, resume(), time.Second, "a failure ends the turn")
	})
}

func TestResumingSlowsDownWhileFailuresGoOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		router := routerTo(t, 7*time.Second)
		router.pool.fleet.nodes.Store(10_000)
		fail := func(after time.Duration) time.Duration {
			time.Sleep(after)
			for range 3 {
				_, err := router.Do(t.Context(), aRead, Request{Contact: &Contact{}})
				require.ErrorIs(t, err, model.ErrUnreachable)
			}
			return router.resumeRound()
		}
		const round = 3500 * time.Millisecond
		for _, want := range []time.Duration{round, round, 2 * round, 4 * round, maxResumeRound, maxResumeRound} {
			require.Equal(t, want, fail(router.resumeRound()))
		}
		time.Sleep(setbackMemory + time.Second)
		require.Equal(t, round, router.resumeRound())
		require.Equal(t, round, fail(0))
		router.pool.fleet.nodes.Store(smallFleet)
		require.Zero(t, fail(round))
	})
}

func TestAgentsGoBackToAServerOnceItsPenaltyEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var members fixedMembers
		for port := range uint16(3) {
			members = append(members, model.Member{Datacenter: "dc1", Status: model.MemberAlive,
				Addr: netip.MustParseAddrPort("127.0.0.1:1"), Server: &model.ServerInfo{RPCPort: port}})
		}
		d := newDirectory(members)
		first := d.ranked("dc1")[0]
		d.demote(destination{"dc1", first.addr}, true)
		require.NotEqual(t, first, d.ranked("dc1")[0])
		time.Sleep(failurePenalty + time.Second)
		require.Equal(t, first, d.ranked("dc1")[0])
	})
}

type connFrom struct {
	net.Conn
	from string
}

func (c connFrom) RemoteAddr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.MustParseAddrPort(c.from))
}

func TestAStormOfConnectionsIsAdmittedAtAPaceAndServersGoFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mux := NewMux(MuxOptions{IsServer: func(ip netip.Addr) bool { return ip.String() == "127.0.0.2" }})
		mux.arrivals.rate.SetLimit(100)
		began := time.Now()
		var atOnce, later, refused atomic.Int64
		var storm sync.WaitGroup
		for range 1000 {
			storm.Go(func() {
				switch err := mux.awaitAdmission(connFrom{from: "127.0.0.3:1"}); {
				case err != nil:
					refused.Add(1)
				case time.Since(began) == 0:
					atOnce.Add(1)
				default:
					later.Add(1)
				}
			})
			synctest.Wait()
		}
		require.NoError(t, mux.awaitAdmission(connFrom{from: "127.0.0.2:1"}))
		require.Zero(t, time.Since(began))
		storm.Wait()
		require.EqualValues(t, arrivalBurst, atOnce.Load())
		require.InDelta(t, 100, later.Load(), 1)
		require.InDelta(t, 1000-arrivalBurst-100, refused.Load(), 1)
		require.InDelta(t, maxAdmissionWait, time.Since(began), float64(20*time.Millisecond))
	})
}

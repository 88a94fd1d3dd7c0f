package server_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/server"
	"muster/internal/server/servertest"
	"muster/internal/state"
)

type electing struct {
	server.Log
	underWay *atomic.Bool
}

func (electing) Leading() bool            { return false }
func (e electing) Leader() (string, bool) { return "", !e.underWay.Load() }

func TestAFollowerKeepsAFleetsQueriesThroughAShortElection(t *testing.T) {
	for _, c := range []struct {
		queries  int
		election time.Duration
		released bool
	}{{10, time.Second, true}, {5000, 2 * time.Second, false}, {5000, 4 * time.Second, true}} {
		synctest.Test(t, func(t *testing.T) {
			s := servertest.New(t, "dc1", nil)
			servertest.Apply(t, s, state.SetKey, state.KVSet{Key: "key"})
			log := electing{s.Log, new(atomic.Bool)}
			s.Log = log
			go s.Run(t.Context())
			time.Sleep(time.Second)
			request := rpc.Request{Op: op.GetKey.Name, Mode: rpc.Stale, Body: "key"}
			held, err := s.Serve(t.Context(), request)
			require.NoError(t, err)
			var woken atomic.Bool
			request.Have, request.Wait, request.Wake = held.Version, time.Hour, func() { woken.Store(true) }
			for range c.queries {
				reply, err := s.Serve(t.Context(), request)
				require.NoError(t, err)
				defer reply.Parked.Close()
			}
			log.underWay.Store(true)
			time.Sleep(c.election)
			log.underWay.Store(false)
			time.Sleep(time.Second)
			require.Equal(t, c.released, woken.Load(), "%+v", c)
		})
	}
}

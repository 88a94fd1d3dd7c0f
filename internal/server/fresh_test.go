package server_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/server"
	"muster/internal/server/servertest"
	"muster/internal/state"
)

// deposed believes that it leads, until it asks.
type deposed struct{ server.Log }

func (deposed) ConfirmLead(context.Context) error { return model.ErrNoLeader }

// lagging is a follower. With ToLeader set, a request that it would pass on fails instead.
type lagging struct {
	server.Log
	behind  atomic.Bool
	refusal error
}

func (*lagging) Leading() bool    { return false }
func (l *lagging) Behind() bool   { return l.behind.Load() }
func (l *lagging) Refusal() error { return l.refusal }

var staleRead = rpc.Request{Op: op.GetKey.Name, Mode: rpc.Stale, Body: "key", ToLeader: true}

func withKey(t *testing.T) *server.Server {
	s := servertest.New(t, "dc1", nil)
	servertest.Apply(t, s, state.SetKey, state.KVSet{Key: "key"})
	return s
}

func TestADeposedLeaderServesOnlyStaleReads(t *testing.T) {
	s := withKey(t)
	s.Log = deposed{s.Log}
	_, err := s.Serve(t.Context(), staleRead)
	require.NoError(t, err)
	_, err = s.Serve(t.Context(), rpc.Request{Op: op.GetKey.Name, Body: "key"})
	require.ErrorIs(t, err, model.ErrNoLeader)
}

func TestAFollowerThatFallsBehindLetsItsReadersGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := withKey(t)
		log := &lagging{Log: s.Log}
		s.Log = log
		go s.Run(t.Context())
		time.Sleep(time.Second)
		held, err := s.Serve(t.Context(), staleRead)
		require.NoError(t, err)

		watch, began := staleRead, time.Now()
		watch.Have, watch.Wait = held.Version, time.Minute
		time.AfterFunc(time.Second, func() { log.behind.Store(true) })
		_, err = s.Serve(t.Context(), watch)
		require.NoError(t, err)
		require.Less(t, time.Since(began), 2*time.Second)
		_, err = s.Serve(t.Context(), watch)
		require.ErrorIs(t, err, model.ErrNoLeader)
	})
}

func TestAServerThatIsBehindHasTheLeaderCheckTokens(t *testing.T) {
	s := withKey(t)
	log := &lagging{Log: s.Log}
	s.Log = log
	s.LeadersRights = func(context.Context, string) (*acl.Rights, error) { return nil, model.ErrUnknownToken }
	server.Handle(s, op.RaftPeers, func(context.Context, *server.Call, op.None) ([]model.Peer, error) { return nil, nil })
	request := rpc.Request{Op: op.RaftPeers.Name, Body: op.None{}}
	_, err := s.Serve(t.Context(), request)
	require.NoError(t, err)
	log.behind.Store(true)
	_, err = s.Serve(t.Context(), request)
	require.ErrorIs(t, err, model.ErrDenied)
}

func TestAServerThatStandsAsideSendsCallersElsewhere(t *testing.T) {
	s := withKey(t)
	s.Log = &lagging{Log: s.Log, refusal: errors.New("its settings differ")}
	_, err := s.Serve(t.Context(), staleRead)
	require.ErrorIs(t, err, model.ErrNoLeader, "its own agent's read is the leader's")
	remote := staleRead
	remote.From = "192.0.2.1:1"
	_, err = s.Serve(t.Context(), remote)
	require.ErrorIs(t, err, model.ErrUnreachable)
	require.ErrorContains(t, err, "its settings differ")
}

package view

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
)

// newFollower returns a follower of the one key, and the version of its first value.
func newFollower(t *testing.T) (Follower[string, *model.KVEntry], *oneKey, rpc.Version) {
	_, servers := newViews(t)
	follower := Follower[string, *model.KVEntry]{Router: servers, Read: op.GetKey, Request: "key"}
	first, err := follower.Next(t.Context(), rpc.Version{})
	require.NoError(t, err)
	require.Equal(t, "first", string(first.Value.Value))
	return follower, servers, first.Version
}

func TestNextWaitsForAChangeAndPollDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		follower, servers, have := newFollower(t)
		update, err := follower.Poll(t.Context(), have, time.Second)
		require.NoError(t, err)
		require.Equal(t, Update[*model.KVEntry]{Version: have, Unchanged: true}, update)

		time.AfterFunc(10*followerWait, func() { servers.set("second") })
		update, err = follower.Next(t.Context(), have)
		require.NoError(t, err)
		require.Equal(t, "second", string(update.Value.Value))
		_, bodies, blocked := servers.counts()
		require.Equal(t, 2, bodies)
		require.Zero(t, blocked, "nothing is fetched until the caller asks again")
	})
}

func TestNextOutlastsBriefFailuresAndReportsAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		follower, servers, have := newFollower(t)
		go func() {
			for range 3 {
				time.Sleep(10 * time.Second)
				servers.fail(model.ErrUncertain)
				synctest.Wait()
				servers.fail(nil)
			}
			time.Sleep(10 * time.Second)
			servers.fail(model.ErrNoLeader)
		}()
		update, err := follower.Next(t.Context(), have)
		require.ErrorIs(t, err, model.ErrNoLeader)
		require.Zero(t, update)
	})
}

func TestNextTakesUpANewToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		follower, _, have := newFollower(t)
		tokens := make(chan string, 2)
		tokens <- ""
		tokens <- "stranger"
		follower.Token = func() string { return <-tokens }
		_, err := follower.Next(t.Context(), have)
		require.ErrorIs(t, err, model.ErrDenied)
	})
}

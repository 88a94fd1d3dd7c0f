package authmethod

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
)

func TestLoginsPastTheQueueAreRefusedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, release := newGate(model.AuthJWT), make(chan struct{})
		for range maxChecking + maxWaiting {
			go func() { _ = g.pass(t.Context(), func(context.Context) error { <-release; return nil }) }()
		}
		synctest.Wait()
		require.Len(t, g.checking, maxChecking)
		require.ErrorIs(t, g.pass(t.Context(), func(context.Context) error { return errors.New("it ran") }), model.ErrRateLimited)
		close(release)
		synctest.Wait()
		require.NoError(t, g.pass(t.Context(), func(context.Context) error { return nil }))
	})
}

func TestRequestsToAProviderArePaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, began := newGate(model.AuthKubernetes), time.Now()
		for range 3 * remoteRate {
			require.NoError(t, g.pass(t.Context(), func(context.Context) error { return nil }))
		}
		require.InDelta(t, 2, time.Since(began).Seconds(), 0.01, "on the test's own clock")
	})
}

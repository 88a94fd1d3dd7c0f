package limit

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
)

// Times are on the test's own clock.
func TestRefusalsAreDelayedBeforeACallerIsShutOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, began := NewRefusals(), time.Now()
		for range promptRefusals {
			r.Count(t.Context(), "a")
		}
		require.Zero(t, time.Since(began))
		r.Count(t.Context(), "a")
		require.Equal(t, refusalDelay, time.Since(began))
		require.NoError(t, r.Admit("a"), "its neighbours may still log in")

		hungUp, cancel := context.WithCancel(t.Context())
		cancel()
		for range maxRefusals {
			r.Count(hungUp, "a")
		}
		require.ErrorIs(t, r.Admit("a"), model.ErrRateLimited)
		require.NoError(t, r.Admit("b"))
		time.Sleep(time.Second)
		require.NoError(t, r.Admit("a"))
	})
}

package authority

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/security/ca"
)

func TestOneTokenCannotUseUpTheRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimits(&ca.Settings{CSRMaxPerSecond: "50"})
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		var greedy sync.WaitGroup
		for range 100 {
			greedy.Go(func() {
				for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
					if l.enter(ctx, "greedy") == nil {
						l.leave()
					}
				}
			})
		}
		for range 20 {
			time.Sleep(107 * time.Millisecond)
			require.NoError(t, l.enter(ctx, "modest"))
			l.leave()
		}
		stop()
		greedy.Wait()
		require.Empty(t, l.queues)
	})
}

package view

import (
	"context"
	"net/http"
	"net/http/httptest"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/security/limit"
)

// smallAgent returns the limits of an agent whose heap is always more than half full.
func smallAgent() *limit.HTTP {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(1 << 20))
	runtime.GC() // until then the heap's size is unknown
	return limit.NewHTTP(0, 0)
}

func inRequest(limits *limit.HTTP, target string, serve func(context.Context)) {
	handler := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { serve(r.Context()) })
	limits.Wrap(handler).ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, target, nil))
}

func TestOnlyAnotherLargeCopyIsRefusedWhenMemoryIsShort(t *testing.T) {
	limits := smallAgent()
	synctest.Test(t, func(t *testing.T) {
		cache, servers := newViews(t)
		large, watching := strings.Repeat("v", 2<<20), Options{MinIndex: 2, Wait: time.Minute}
		servers.set(large)
		watch := func() (err error) {
			inRequest(limits, "/?index=2", func(ctx context.Context) { _, err = Get(ctx, cache, op.GetKey, watching, "key") })
			return err
		}
		expectValue(t, cache, Options{}, large)
		require.ErrorIs(t, watch(), model.ErrRateLimited)

		expectValue(t, cache, watching, large)
		require.NoError(t, watch())
	})
}

func TestAReaderThatWaitsForAnotherGivesUpItsTurn(t *testing.T) {
	limits := smallAgent()
	synctest.Test(t, func(t *testing.T) {
		const whole = 1 << 30
		cache, servers := newViews(t)
		servers.delay = time.Second
		go expectValue(t, cache, Options{}, "first")
		synctest.Wait()
		go inRequest(limits, "/", func(ctx context.Context) {
			if !limit.TryTurn(ctx, whole) {
				t.Error("the first turn was refused")
			}
			_, _ = Get(ctx, cache, op.GetKey, Options{}, "key")
		})
		synctest.Wait()
		var got bool
		inRequest(limits, "/", func(ctx context.Context) { got = limit.TryTurn(ctx, whole) })
		time.Sleep(time.Minute)
		require.True(t, got)
	})
}

package view

import (
	"context"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc/budget"
)

// inRequest runs serve as a blocking HTTP request on an agent whose heap is always too full.
func inRequest(answers budget.Answers, serve func(context.Context)) {
	turn := &budget.Turn{Answers: answers, HeapRoom: 1}
	defer turn.End()
	serve(budget.WithTurn(context.Background(), turn))
}

func TestOnlyAnotherLargeCopyIsRefusedWhenMemoryIsShort(t *testing.T) {
	answers := budget.NewAnswers()
	runtime.GC() // until then the heap's size is unknown
	synctest.Test(t, func(t *testing.T) {
		cache, servers := newViews(t)
		large, watching := strings.Repeat("v", 2<<20), Options{MinIndex: 2, Wait: time.Minute}
		servers.set(large)
		watch := func() (err error) {
			inRequest(answers, func(ctx context.Context) { _, err = Get(ctx, cache, op.GetKey, watching, "key") })
			return err
		}
		expectValue(t, cache, Options{}, large)
		require.ErrorIs(t, watch(), model.ErrRateLimited)

		expectValue(t, cache, watching, large)
		require.NoError(t, watch())
	})
}

func TestAReaderThatWaitsForAnotherGivesUpItsTurn(t *testing.T) {
	answers := budget.NewAnswers()
	synctest.Test(t, func(t *testing.T) {
		const whole = 1 << 30
		cache, servers := newViews(t)
		servers.delay = time.Second
		go expectValue(t, cache, Options{}, "first")
		synctest.Wait()
		go inRequest(answers, func(ctx context.Context) {
			if !budget.TryTurn(ctx, whole) {
				t.Error("the first turn was refused")
			}
			_, _ = Get(ctx, cache, op.GetKey, Options{}, "key")
		})
		synctest.Wait()
		var got bool
		inRequest(answers, func(ctx context.Context) { got = budget.TryTurn(ctx, whole) })
		time.Sleep(time.Minute)
		require.True(t, got)
	})
}

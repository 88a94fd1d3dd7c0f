package leader

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/internal/state"
)

func TestTombstonesAreCollectedThoughNoLeadershipLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := &state.Direct{Store: state.NewStore()}
		_, err := state.SetKey.Submit(t.Context(), log, state.KVSet{Key: "a"})
		require.NoError(t, err)
		_, err = state.DeleteKey.Submit(t.Context(), log, state.KVDelete{Key: "a"})
		require.NoError(t, err)

		duty := Collect(log.Store, log, testutil.Logger(t))
		tombstonesAfterLeading := func(d time.Duration) int {
			ctx, cancel := context.WithTimeout(t.Context(), d)
			defer cancel()
			duty(ctx)
			return log.Store.Snapshot().Counts()["kv.deleted"]
		}
		require.Equal(t, 1, tombstonesAfterLeading(collectInterval*2/3))
		require.Zero(t, tombstonesAfterLeading(collectInterval*2/3))
	})
}

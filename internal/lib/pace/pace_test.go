package pace

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestNudgesMergeAndEndOneDoze(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
		defer cancel()
		began, wake := time.Now(), make(chan struct{}, 1)
		Nudge(wake)
		Nudge(wake)
		require.True(t, Doze(ctx, time.Minute, wake))
		require.True(t, Doze(ctx, time.Minute, wake))
		require.Equal(t, time.Minute, time.Since(began))
		require.False(t, Sleep(ctx, time.Minute))
		require.Equal(t, 90*time.Second, time.Since(began))
	})
}

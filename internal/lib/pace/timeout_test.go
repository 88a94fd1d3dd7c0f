package pace

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// The clock is synctest's, so the times are exact.
func TestAPeerTimeoutEndsOnTimeInAnIdleProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		ctx, cancel := WithPeerTimeout(t.Context(), 2*time.Second)
		defer cancel()
		<-ctx.Done()
		require.Equal(t, 2*time.Second, time.Since(began))
		require.Equal(t, context.DeadlineExceeded, context.Cause(ctx))

		ctx, cancel = WithPeerTimeout(t.Context(), 2*time.Second)
		time.Sleep(time.Second)
		cancel()
		require.Equal(t, context.Canceled, context.Cause(ctx))
	})
}

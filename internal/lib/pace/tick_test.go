package pace

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestLoopsThatBeganApartTickTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		Tick(t.Context(), time.Second)
		began, woke := time.Now(), make(chan time.Duration)
		for _, late := range []time.Duration{0, time.Millisecond, 999 * time.Millisecond} {
			go func() {
				time.Sleep(late)
				Tick(t.Context(), time.Second)
				woke <- time.Since(began)
			}()
		}
		for range 3 {
			require.Equal(t, time.Second, <-woke)
		}
	})
}

package heap

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/metrics"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
)

func gogc() int64 {
	sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

func TestOnlyASmallHeapGetsMoreHeadroom(t *testing.T) {
	for liveMB, want := range map[int64]int{0: 400, 4: 400, 8: 200, 9: 175, 16: 100, 1000: 100} {
		require.Equal(t, want, percentFor(liveMB<<20), "%d MB", liveMB)
	}
}

func TestHeadroomFollowsTheHeapAndOutlastsAPause(t *testing.T) {
	t.Setenv("GOGC", "")
	keepHeadroom()
	reaches := func(want int64) {
		testutil.Eventually(t, func() error {
			runtime.GC()
			if got := gogc(); got != want {
				return fmt.Errorf("GOGC is %d, and should be %d", got, want)
			}
			return nil
		})
	}
	large := make([]byte, minHeadroom)
	reaches(100)
	runtime.KeepAlive(large)
	reaches(400)

	failure := errors.New("failed")
	err := WithoutCollections(func() error {
		require.NoError(t, WithoutCollections(func() error { return nil }))
		runtime.GC()
		require.EqualValues(t, -1, gogc())
		return failure
	})
	require.ErrorIs(t, err, failure)
	require.EqualValues(t, 400, gogc())
}

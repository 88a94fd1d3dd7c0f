package pace

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func take(b *Backoff, n int) (pauses []time.Duration) {
	for range n {
		pauses = append(pauses, b.Next())
	}
	return pauses
}

func TestBackoffDoublesUpToMax(t *testing.T) {
	b := Backoff{First: 5, Max: 100}
	require.Equal(t, []time.Duration{5, 10, 20, 40, 80, 100, 100}, take(&b, 7))
	b.Shorten(30)
	require.Equal(t, []time.Duration{30, 60, 100}, take(&b, 3))
	b.Reset()
	b.Shorten(30)
	require.Equal(t, []time.Duration{5, 10}, take(&b, 2))

	require.Equal(t, []time.Duration{3, 3}, take(&Backoff{First: 5, Max: 3}, 2))
	require.EqualValues(t, math.MaxInt64, take(&Backoff{First: 1, Max: math.MaxInt64}, 70)[69])
}

func TestJitterOnlyLengthensAPause(t *testing.T) {
	pauses := take(&Backoff{First: time.Second, Max: time.Second, Jitter: 0.25}, 1000)
	require.GreaterOrEqual(t, slices.Min(pauses), time.Second)
	require.LessOrEqual(t, slices.Max(pauses), 1250*time.Millisecond)
	require.Greater(t, slices.Max(pauses)-slices.Min(pauses), 100*time.Millisecond)
}

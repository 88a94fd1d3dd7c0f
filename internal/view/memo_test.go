package view

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheSizeOfACopyFollowsItsDeltas(t *testing.T) {
	const step = 100
	held, result := &memo{encoded: step, measured: step}, strings.Repeat("x", step)
	for i := range 400 {
		if i < 200 { // the later deltas only replace
			result += strings.Repeat("x", step)
		}
		next := &memo{encoded: step}
		next.addDeltaTo(held, result)
		held = next
		require.GreaterOrEqual(t, held.encoded, int64(len(result)))
		require.LessOrEqual(t, held.encoded, 2*int64(len(result)))
	}
}

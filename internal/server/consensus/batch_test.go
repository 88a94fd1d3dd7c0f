package consensus

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/state"
)

func enqueue(b *batcher, size int) {
	b.queue <- &proposal{Proposal: state.Proposal{Arg: make([]byte, size)}}
	b.noteQueued()
}

// The clock is synctest's, so the times are exact.
func TestAnEntryWaitsOnlyForManyWritersAndBriefly(t *testing.T) {
	const step = 100 * time.Microsecond
	for name, c := range map[string]struct {
		writers, returning int
		entryTime, want    time.Duration
	}{
		"a lone writer":           {1, 1, time.Second, 0},
		"a few":                   {manyWriters - 1, 0, time.Second, 0},
		"many that come back":     {20, 20, time.Second, 18 * step},
		"many that do not":        {manyWriters, 2, time.Millisecond, time.Millisecond},
		"the same on a slow disk": {manyWriters, 2, time.Second, maxBatchDelay},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := newBatcher()
				for i := range c.returning {
					time.AfterFunc(time.Duration(i+1)*step, func() { enqueue(b, 1) })
				}
				began := time.Now()
				b.awaitWriters(c.writers, c.entryTime)
				require.Equal(t, c.want, time.Since(began))
			})
		})
	}
}

func TestABatchEndsWhenItsEntryIsFull(t *testing.T) {
	b := newBatcher()
	for range 3 {
		enqueue(b, fullEntry/2)
	}
	batch, full := b.collect(<-b.queue)
	require.Len(t, batch, 2)
	require.True(t, full)

	batch, full = b.collect(<-b.queue)
	require.Len(t, batch, 1)
	require.False(t, full)
}

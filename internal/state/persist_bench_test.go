package state

import (
	"bytes"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
)

// BenchmarkRestart times the parts of a restart with 30,000 instances.
func BenchmarkRestart(b *testing.B) {
	const size, perEntry = 30_000, 30
	var entries [][]byte
	for first := 0; first < size; first += perEntry {
		var proposals []Proposal
		for i := range perEntry {
			p, err := Register.Proposal(instanceOnNode(first+i, model.Passing))
			require.NoError(b, err)
			proposals = append(proposals, p)
		}
		entry, err := EncodeEntry(time.Unix(0, 0), proposals...)
		require.NoError(b, err)
		entries = append(entries, entry)
	}
	replay := func() *Store {
		store := NewStore()
		for _, entry := range entries {
			_, err := store.Apply(entry)
			require.NoError(b, err)
		}
		return store
	}
	store := replay()
	var saved bytes.Buffer
	require.NoError(b, store.Snapshot().Save(&saved))

	b.Run("replay", func(b *testing.B) {
		for b.Loop() {
			replay()
		}
		b.ReportMetric(float64(store.Work()), "work/op")
	})
	b.Run("save", func(b *testing.B) {
		b.SetBytes(int64(saved.Len()))
		for b.Loop() {
			require.NoError(b, store.Snapshot().Save(io.Discard))
		}
	})
	b.Run("load", func(b *testing.B) {
		b.SetBytes(int64(saved.Len()))
		for b.Loop() {
			_, err := Load(bytes.NewReader(saved.Bytes()))
			require.NoError(b, err)
		}
	})
}

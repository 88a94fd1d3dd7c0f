package state

import (
	"bytes"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
)

// savedBatches is a snapshot whose keys fill many batches. Some values are larger than one.
func savedBatches(t *testing.T) []byte {
	t.Helper()
	direct := newDirect()
	for i := range 2000 {
		size := 300
		if i%500 == 7 {
			size = 3 * batchBytes
		}
		_, err := SetKey.Submit(t.Context(), direct, KVSet{Key: fmt.Sprint("key-", i), Value: bytes.Repeat([]byte{byte(i)}, size)})
		require.NoError(t, err)
	}
	var saved bytes.Buffer
	require.NoError(t, direct.Store.Snapshot().Save(&saved))
	return saved.Bytes()
}

func TestATableOfManyBatchesLoadsWholeOrNotAtAll(t *testing.T) {
	saved := savedBatches(t)
	for _, load := range []func(io.Reader) (*Snapshot, error){Load, LoadArchived} {
		loaded, err := load(bytes.NewReader(saved))
		require.NoError(t, err)
		var again bytes.Buffer
		require.NoError(t, loaded.Save(&again))
		require.True(t, bytes.Equal(saved, again.Bytes()), "it saves to other bytes")

		_, err = load(bytes.NewReader(saved[:len(saved)/2]))
		require.ErrorContains(t, err, "cut short")

		// The byte before a key gives its type. This one is not valid.
		damaged := bytes.Clone(saved)
		damaged[bytes.Index(saved, []byte("key-1500"))-1] = 0xff
		_, err = load(bytes.NewReader(damaged))
		require.ErrorContains(t, err, "cbor")
	}
}

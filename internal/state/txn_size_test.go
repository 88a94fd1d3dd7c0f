package state

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
)

func fillTree(t testing.TB, direct *Direct, keys, size int) {
	batch := make([]Proposal, keys)
	for i := range batch {
		var err error
		batch[i], err = SetKey.Proposal(KVSet{Key: fmt.Sprintf("data/%07d", i), Value: make([]byte, size)})
		require.NoError(t, err)
	}
	entry, err := EncodeEntry(direct.Now, batch...)
	require.NoError(t, err)
	_, err = direct.Store.Apply(entry)
	require.NoError(t, err)
}

func setAndRead(trees int) []model.TxnOp {
	reads := slices.Repeat([]model.TxnOp{{Verb: model.VerbGetTree, KV: &model.KVEntry{Key: "data/"}}}, trees)
	return append(reads, model.TxnOp{Verb: model.VerbSet, KV: &model.KVEntry{Key: "written"}})
}

func savedSize(t *testing.T, s *Snapshot) int {
	var size byteCounter
	require.NoError(t, s.Save(&size))
	return int(size)
}

func TestATransactionsResultsAreBounded(t *testing.T) {
	for level, want := range map[int]error{1: errTxnResultsDropped, 2: errTxnTooLarge} {
		direct := storeAt(t, level)
		fillTree(t, direct, 4, 256<<10)
		before := direct.Store.Snapshot()

		_, err := before.TxnReadSize(setAndRead(31))
		require.NoError(t, err)
		_, err = before.TxnReadSize(setAndRead(32))
		require.ErrorIs(t, err, model.ErrTooLarge)
		_, err = before.ReadTxn(setAndRead(127)[:127])
		require.ErrorIs(t, err, model.ErrTooLarge)

		// At level 1 this is an entry that the first release accepted, and applied.
		p, err := Transact.Proposal(setAndRead(127))
		require.NoError(t, err)
		p.ID = RequestID{Caller: "agent", Seq: 1}
		_, err = direct.Propose(t.Context(), p)
		require.ErrorIs(t, err, want)
		require.Equal(t, level == 1, direct.Store.Snapshot().Key("written") != nil)
		require.Less(t, savedSize(t, direct.Store.Snapshot())-savedSize(t, before), 1000)
	}
}

func TestLargeResultsAreNotRememberedAndTheirWritesNotRepeated(t *testing.T) {
	direct := storeAt(t, Level)
	fillTree(t, direct, 1, 500<<10)
	before := savedSize(t, direct.Store.Snapshot())
	var batch []Proposal
	for seq, trees := range append([]int{3}, slices.Repeat([]int{2}, 20)...) {
		p, err := Transact.Proposal(setAndRead(trees))
		require.NoError(t, err)
		p.ID = RequestID{Caller: "agent", Seq: uint64(seq + 1)}
		batch = append(batch, p)
	}
	entry, err := EncodeEntry(direct.Now, batch...)
	require.NoError(t, err)
	results, err := direct.Store.Apply(entry)
	require.NoError(t, err)
	require.Len(t, results[0].Value.(model.TxnOutcome).Results, 4)
	require.Less(t, savedSize(t, direct.Store.Snapshot())-before, maxRememberedPerEntry+smallResult)

	_, err = DeleteKey.Submit(t.Context(), direct, KVDelete{Key: "written"})
	require.NoError(t, err)
	_, err = direct.Propose(t.Context(), batch[0])
	require.ErrorContains(t, err, "carried out once")
	repeated, err := direct.Propose(t.Context(), batch[1])
	require.NoError(t, err)
	require.Len(t, repeated.(model.TxnOutcome).Results, 3)
	require.Nil(t, direct.Store.Snapshot().Key("written"))
}

func TestAFrameThatClaimsTooMuchIsRefusedBeforeItIsRead(t *testing.T) {
	start := append([]byte(snapshotMagic), snapshotFormat)
	_, err := LoadArchived(bytes.NewReader(binary.BigEndian.AppendUint32(start, 1<<32-1)))
	require.ErrorContains(t, err, "claims 4294967295 bytes")
}

func BenchmarkDeleteTree(b *testing.B) {
	direct := &Direct{Store: NewStore()}
	fillTree(b, direct, 300_000, 16)
	full := direct.Store.Snapshot()
	for b.Loop() {
		direct.Store.Replace(full)
		_, err := DeleteKey.Submit(b.Context(), direct, KVDelete{Key: "data/", Recurse: true})
		require.NoError(b, err)
	}
}

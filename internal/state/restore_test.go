package state

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestIndexesRiseThroughRestoresIntoAnyCluster(t *testing.T) {
	direct, last := storeAt(t, Level), uint64(0)
	write := func() *Snapshot {
		direct.Now = direct.Now.Add(time.Second)
		_, err := SetKey.Submit(t.Context(), direct, KVSet{Key: "lock", Value: []byte(direct.Now.String())})
		require.NoError(t, err)
		index := direct.Store.Snapshot().Key("lock").ModifyIndex
		require.Greater(t, index, last)
		last = index
		return direct.Store.Snapshot()
	}
	restore := func(archive, into *Snapshot) {
		direct.Store.Replace(Restored(reloaded(t, archive), into, "restored", direct.Now))
	}
	newCluster := storeAt(t, Level).Store.Snapshot()

	first := write()
	restore(first, direct.Store.Snapshot())
	second := write()
	_, err := StartHistory.Submit(t.Context(), direct, HistoryStart{ID: "recovered"})
	require.NoError(t, err)
	write()
	for _, archive := range []*Snapshot{second, second, first} {
		restore(archive, newCluster)
		write()
	}
	require.Less(t, last, uint64(1e14), "Lua prints larger numbers inexactly")

	direct.Now = time.Unix(0, 0) // a machine with no clock
	restore(first, direct.Store.Snapshot())
	write()
}

func TestAWriteSentAgainAfterARestoreIsNotAppliedTwice(t *testing.T) {
	direct := storeAt(t, Level)
	archive := direct.Store.Snapshot()
	p, err := SetKey.Proposal(KVSet{Key: "once"})
	require.NoError(t, err)
	p.ID = RequestID{Caller: "agent", Seq: 1, Oldest: 1}
	_, err = direct.Propose(t.Context(), p)
	require.NoError(t, err)

	direct.Store.Replace(Restored(archive, direct.Store.Snapshot(), "restored", direct.Now))
	result, err := direct.Propose(t.Context(), p)
	require.NoError(t, err)
	require.Equal(t, true, result)
	require.Nil(t, direct.Store.Snapshot().Key("once"))
}

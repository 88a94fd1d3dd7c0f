package state

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
)

var newYear = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func storeAt(t *testing.T, level int) *Direct {
	direct := &Direct{Store: NewStore(), Now: newYear}
	if level > 1 {
		_, err := RaiseLevel.Submit(t.Context(), direct, level)
		require.NoError(t, err)
	}
	return direct
}

func TestTheLevelNeverFalls(t *testing.T) {
	direct := storeAt(t, 2)
	_, err := RaiseLevel.Submit(t.Context(), direct, 1)
	require.NoError(t, err)
	_, err = Import.Submit(t.Context(), direct, model.ImportBatch{})
	require.NoError(t, err)
	_, err = StartHistory.Submit(t.Context(), direct, HistoryStart{ID: "recovered"})
	require.NoError(t, err)
	raised, old := reloaded(t, direct.Store.Snapshot()), NewStore().Snapshot()
	require.Equal(t, 2, raised.Level())
	require.Equal(t, 2, Restored(old, raised, "h", newYear).Level())
	require.Equal(t, 2, Restored(raised, old, "h", newYear).Level())
	require.Equal(t, 1, Restored(old, old, "h", newYear).Level())
}

func TestALevelFromANewerBuildIsRefused(t *testing.T) {
	direct := storeAt(t, Level)
	_, err := RaiseLevel.Submit(t.Context(), direct, Level+1)
	require.ErrorContains(t, err, "upgrade this server")
	require.Equal(t, Level, direct.Store.Snapshot().Level())

	var saved bytes.Buffer
	newer := NewStore().Snapshot()
	newer.Generation = Level + 1
	require.NoError(t, newer.Save(&saved))
	_, err = Load(&saved)
	require.ErrorContains(t, err, "upgrade first")
}

func TestAProposalsLevelFollowsFromItsArgument(t *testing.T) {
	type part struct {
		Old string
		New string `cbor:",omitzero" level:"2"`
	}
	type whole struct {
		Parts  []*part
		ByName map[string]part
	}
	t.Cleanup(func() { delete(commands, t.Name()) })
	c := command(t.Name(), func(*Mutation, whole) (bool, error) { return true, nil })
	for _, test := range []struct {
		arg   whole
		level int
	}{
		{whole{}, 1},
		{whole{Parts: []*part{nil, {Old: "x"}}, ByName: map[string]part{"a": {Old: "x"}}}, 1},
		{whole{Parts: []*part{{}, {New: "x"}}}, 2},
		{whole{ByName: map[string]part{"a": {New: "x"}}}, 2},
	} {
		p, err := c.Proposal(test.arg)
		require.NoError(t, err)
		require.Equal(t, test.level, p.Level)
		require.Equal(t, test.level == 1, NewStore().Snapshot().Admit(p) == nil)
	}
}

func TestATimeThatOnlyItsZoneKeepsInRangeStaysOutOfTheLog(t *testing.T) {
	token := &model.Token{AccessorID: "a", SecretID: "s", ExpirationTime: time.Date(9999, 12, 31, 23, 0, 0, 0, time.FixedZone("", -5*3600))}
	_, err := Import.Proposal(model.ImportBatch{Put: []model.ImportRecord{{Token: token}}})
	require.ErrorIs(t, err, model.ErrInvalid)
	_, err = CopyACLs.Proposal(model.ACLSet{Tokens: []*model.Token{token}})
	require.ErrorIs(t, err, model.ErrInvalid)

	// The first release let one in, and could save no snapshot afterwards.
	direct := storeAt(t, 1)
	unchecked := *CopyACLs.untyped
	unchecked.inspect = nil
	_, err = unchecked.submit(t.Context(), direct, model.ACLSet{Tokens: []*model.Token{token}})
	require.NoError(t, err)
	_, err = RaiseLevel.Submit(t.Context(), direct, 2)
	require.NoError(t, err)
	require.Equal(t, 9999, reloaded(t, direct.Store.Snapshot()).Token("a").ExpirationTime.Year())
}

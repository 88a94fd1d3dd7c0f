package state

import (
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
)

func TestTwoEditsOfOneVersionOfAnACLRecordCannotBothApply(t *testing.T) {
	direct := storeAt(t, Level)
	for noun, write := range map[string]func(description string, cas *uint64) error{
		"policy": func(description string, cas *uint64) error {
			_, err := Policies.Set.Submit(t.Context(), direct, RecordWrite[model.Policy]{model.Policy{ID: "a", Description: description}, cas == nil, cas})
			return err
		},
		"role": func(description string, cas *uint64) error {
			_, err := Roles.Set.Submit(t.Context(), direct, RecordWrite[model.Role]{model.Role{ID: "a", Description: description}, cas == nil, cas})
			return err
		},
		"token": func(description string, cas *uint64) error {
			token := model.Token{AccessorID: "a", SecretID: "s", Description: description}
			_, err := SetToken.Submit(t.Context(), direct, TokenWrite{Record: token, Create: cas == nil, CAS: cas})
			return err
		},
	} {
		require.NoError(t, write("made", nil), noun)
		read := direct.Store.Snapshot().LastIndex()
		require.NoError(t, write("first", &read), noun)
		require.ErrorIs(t, write("second", &read), model.ErrConflict, noun)
		require.Equal(t, read+1, direct.Store.Snapshot().LastIndex(), noun)
	}
}

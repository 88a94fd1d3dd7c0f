package local

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
)

func TestSeedNeverReplacesAnAgentsOwnRegistrations(t *testing.T) {
	used, fresh := filepath.Join(t.TempDir(), "local"), filepath.Join(t.TempDir(), "local")
	store, err := openStore(used) // as by an agent that has reached no server
	require.NoError(t, err)
	require.NoError(t, store.close())
	seeded, last := LastUsed(used)
	require.False(t, seeded)
	require.NotZero(t, last)
	_, err = Seed(Options{Dir: used}, Config{}, model.HostState{})
	require.Error(t, err)

	_, last = LastUsed(fresh)
	require.Zero(t, last)
	_, err = Seed(Options{Dir: fresh}, Config{}, model.HostState{})
	require.NoError(t, err)
	seeded, _ = LastUsed(fresh)
	require.True(t, seeded)
}

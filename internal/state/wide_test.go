package state

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyLongWalksAreWide(t *testing.T) {
	direct := &Direct{Store: NewStore()}
	fillTree(t, direct, wideKeys+1, 0)
	s := direct.Store.Snapshot()
	require.True(t, s.Wide(KeyPrefixTopic("data/")))
	require.False(t, s.Wide(KeyPrefixTopic("data/0000")))
	require.False(t, s.Wide(KeyTopic("data/")))
	require.True(t, s.Wide(AllInstancesTopic()))
}

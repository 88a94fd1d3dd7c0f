package history

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMeshRequestsMustFollowTheIntentions(t *testing.T) {
	require.NoError(t, MeshRequest{Allowed: true}.Check())
	require.NoError(t, MeshRequest{Failure: "403"}.Check())
	require.ErrorContains(t, MeshRequest{Allowed: true, Failure: "EOF"}.Check(), "an allowed request")
	require.ErrorContains(t, MeshRequest{}.Check(), "a denied request")
}

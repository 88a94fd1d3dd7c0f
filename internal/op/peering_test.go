package op

import (
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
)

// A rule for a local name says nothing of a peer's service of that name.
func TestImportsNeedAServiceOrTheWholeCatalog(t *testing.T) {
	imported := model.Imported{State: model.PeeringActive, Instances: make([]model.Instance, 1)}
	for policy, visible := range map[string]bool{
		"service:any:write":            true,
		"service:*:read node:*:read":   true,
		"service:web:read node:*:read": false,
		"service:*:read":               false,
		"peering::write":               false,
	} {
		shown, filtered := PeerHealth.Filter(granting(policy), imported)
		require.Equal(t, !visible, filtered, policy)
		require.Equal(t, visible, len(shown.Instances) == 1, policy)
	}
}

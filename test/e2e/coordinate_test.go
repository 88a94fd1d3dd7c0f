package e2e

import (
	"fmt"
	"testing"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

func TestEveryAgentReportsItsCoordinate(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 1, 1)
	server := cluster.Servers[0]
	testutil.Eventually(t, func() error {
		coordinates, _, err := server.Client().Coordinate().Nodes(nil)
		if err == nil && len(coordinates) != 2 {
			return fmt.Errorf("%d coordinates", len(coordinates))
		}
		return err
	})
	server.MustRun("rtt", cluster.Clients[0].Name())
}

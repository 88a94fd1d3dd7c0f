package cli

import (
	"fmt"
	"strings"

	"muster/internal/model"
)

var _ = register(command{
	name:     "operator raft take-over",
	args:     "[CLUSTER_ID...]",
	synopsis: "Hand the agents of a cluster that is lost to a new one",
	help: "Run it on a new server. Servers that wait because agents remember a cluster start\n" +
		"a new, empty one. Without an ID it takes over from those that agents remember.\n" +
		"To keep the data, use snapshot restore instead.",
	reach: toServers,
	setup: noFlags(takeOver),
})

func takeOver(c *call) error {
	var result model.Succession
	request := model.TakeOverRequest{Clusters: c.args}
	if _, err := c.client.Raw().Write("/v1/operator/raft/take-over", request, &result, nil); err != nil {
		return fmt.Errorf("Error taking over: %w", err)
	}
	if len(result.Predecessors) == 0 {
		c.sayf("Cluster %s has started. No agent remembers another.", printable(result.ClusterID))
		return nil
	}
	c.sayf("Cluster %s has taken over from %s. Clients follow it through their join lists.",
		printable(result.ClusterID), printable(strings.Join(result.Predecessors, ", ")))
	return nil
}

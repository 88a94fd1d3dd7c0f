package cli

import (
	"flag"
	"fmt"
	"strings"

	"github.com/hashicorp/consul/api"
	"github.com/hashicorp/serf/coordinate"
)

var _ = register(command{
	name:     "rtt",
	args:     "NODE1 [NODE2]",
	synopsis: "Estimate the round trip time between two nodes",
	help:     "NODE2 is the agent's own node if left out.",
	reach:    toAgent,
	setup:    rtt,
})

func rtt(flags *flag.FlagSet) action {
	wan := flags.Bool("wan", false, "Compare servers of any datacenter, named NAME.DC")
	return func(c *call) error {
		names := [2]string{c.arg(0), c.arg(1)}
		if names[1] == "" {
			self, err := c.client.Agent().Self()
			if err != nil {
				return fmt.Errorf("Error querying agent: %w", err)
			}
			names[1] = fmt.Sprint(self["Config"]["NodeName"])
			if *wan {
				names[1] += fmt.Sprint(".", self["Config"]["Datacenter"])
			}
		}
		pool, read, hint := "LAN", lanCoordinates, " (a client without gossip has none)"
		if *wan {
			pool, read, hint = "WAN", wanCoordinates, " (with -wan, names are NAME.DC)"
		}
		known, err := read(c.client.Coordinate())
		if err != nil {
			return fmt.Errorf("Error getting coordinates: %w", err)
		}
		var ends [2]*coordinate.Coordinate
		for i, name := range names {
			ends[i] = known[strings.ToLower(name)]
			if ends[i] == nil {
				return fmt.Errorf("Could not find a coordinate for node %q%s", name, hint)
			}
		}
		if !ends[0].IsCompatibleWith(ends[1]) {
			return fmt.Errorf("The coordinates of %q and %q have different dimensions", names[0], names[1])
		}
		c.sayf("Estimated %s <-> %s rtt: %.3f ms (using %s coordinates)", names[0], names[1], 1000*ends[0].DistanceTo(ends[1]).Seconds(), pool)
		return nil
	}
}

// coordinatesByName is keyed in lower case.
type coordinatesByName map[string]*coordinate.Coordinate

func lanCoordinates(client *api.Coordinate) (coordinatesByName, error) {
	entries, _, err := client.Nodes(nil)
	known := coordinatesByName{}
	for _, entry := range entries {
		known[strings.ToLower(entry.Node)] = entry.Coord
	}
	return known, err
}

func wanCoordinates(client *api.Coordinate) (coordinatesByName, error) {
	datacenters, err := client.Datacenters()
	known := coordinatesByName{}
	for _, datacenter := range datacenters {
		for _, entry := range datacenter.Coordinates {
			known[strings.ToLower(entry.Node+"."+datacenter.Datacenter)] = entry.Coord
		}
	}
	return known, err
}

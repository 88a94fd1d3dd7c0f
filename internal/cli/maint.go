package cli

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"

	"muster/internal/model"
)

var _ = register(command{
	name:     "maint",
	synopsis: "Put a node or one of its services in or out of maintenance",
	help:     "Maintenance is a critical check, so it takes instances out of DNS. It lasts\nacross restarts. With no options, this lists what is in maintenance.\nWith -node the servers hold it, so that node need not answer.",
	reach:    toServers,
	setup:    maint,
})

func maint(flags *flag.FlagSet) action {
	enable := flags.Bool("enable", false, "Start maintenance")
	disable := flags.Bool("disable", false, "End maintenance")
	reason := flags.String("reason", "", "The `text` to show operators, with -enable")
	service := flags.String("service", "", "The `ID` of the service to act on, instead of the node")
	node := flags.String("node", "", "Act through the servers on the node with this `name` or ID; '*' lists all such maintenance")
	flags.Duration("for", 0, "End it after this `duration`, with -node and -enable")
	format := formatFlag(flags)
	return func(c *call) error {
		agent := c.client.Agent()
		var err error
		switch {
		case *enable && *disable:
			return usageErrorf("Only one of -enable or -disable may be provided")
		case *reason != "" && !*enable:
			return usageErrorf("Reason may only be provided with -enable")
		case c.given("node") && *node == "":
			return usageErrorf("-node needs a name or an ID")
		case c.given("for") && (!*enable || *node == ""):
			return usageErrorf("-for may only be provided with -node and -enable")
		case *node == "" && (c.given("format") || c.given("datacenter")):
			return usageErrorf("-format and -datacenter may only be provided with -node")
		case *node != "" && (*enable || *disable):
			return drain(c, *node, *service, *enable, *format)
		case *node != "" && *service == "":
			return listDrains(c, *node, *format)
		case *enable && *service == "":
			err = agent.EnableNodeMaintenance(*reason)
		case *enable:
			err = agent.EnableServiceMaintenance(*service, *reason)
		case *disable && *service == "":
			err = agent.DisableNodeMaintenance()
		case *disable:
			err = agent.DisableServiceMaintenance(*service)
		case *service != "":
			return usageErrorf("Service requires either -enable or -disable")
		default:
			return listMaintenance(c)
		}
		if err != nil {
			return fmt.Errorf("Error changing maintenance: %w", err)
		}
		if *disable && slices.ContainsFunc(ownDrains(c), func(d model.Drain) bool { return d.ServiceID == *service }) {
			return fmt.Errorf("The servers still hold it in maintenance. Give -node as well, with this node's name.")
		}
		state := "disabled"
		if *enable {
			state = "enabled"
		}
		if *service == "" {
			c.sayf("Node maintenance is now %s", state)
		} else {
			c.sayf("Service maintenance is now %s for %q", state, *service)
		}
		return nil
	}
}

func listMaintenance(c *call) error {
	checks, err := c.client.Agent().Checks()
	if err != nil {
		return fmt.Errorf("Error getting checks: %w", err)
	}
	for _, id := range slices.Sorted(maps.Keys(checks)) {
		switch check := checks[id]; {
		case id == model.NodeMaintenanceID:
			c.sayf("Node:\n  Name:   %s\n  Reason: %s\n", printable(check.Node), printable(check.Notes))
		case strings.HasPrefix(id, model.ServiceMaintenancePrefix):
			c.sayf("Service:\n  ID:     %s\n  Reason: %s\n", printable(check.ServiceID), printable(check.Notes))
		}
	}
	for _, d := range ownDrains(c) {
		c.sayf("Held by the servers:\n  Node:    %s\n  Service: %s\n  Reason:  %s\n", printable(d.Node), printable(d.ServiceID), printable(d.Reason))
	}
	return nil
}

package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"muster/internal/model"
)

const ownDrainsTimeout = 2 * time.Second

// drain changes maintenance through the servers, so the node itself need not answer.
func drain(c *call, node, service string, enable bool, format string) error {
	params := c.givenParams("service", "reason", "for")
	params.Set("enable", strconv.FormatBool(enable))
	var outcome struct{ InMaintenance bool }
	if err := c.putWith("/v1/catalog/maintenance/"+node, params, nil, &outcome); err != nil {
		return fmt.Errorf("Error changing maintenance: %w", err)
	}
	subject := fmt.Sprintf("node %q", node)
	if service != "" {
		subject = fmt.Sprintf("service %q on %s", service, subject)
	}
	switch {
	case !enable && outcome.InMaintenance:
		return fmt.Errorf("The servers no longer hold %s in maintenance, but its own agent does. Run `%s maint -disable` there.", subject, c.program)
	case format == "json":
		return c.printJSON(outcome)
	case enable:
		c.sayf("Maintenance is now enabled for %s", subject)
	default:
		c.sayf("Maintenance is now disabled for %s", subject)
	}
	return nil
}

// drainsOf returns the drains of the node with a name or an ID, or with "*" of all.
func drainsOf(c *call, node string) (drains []model.Drain, _ error) {
	if err := c.getWith("/v1/catalog/maintenance", nil, &drains); err != nil {
		return nil, fmt.Errorf("Error listing maintenance: %w", err)
	}
	return slices.DeleteFunc(drains, func(d model.Drain) bool {
		return node != "*" && !strings.EqualFold(d.Node, node) && !strings.EqualFold(d.NodeID, node)
	}), nil
}

func listDrains(c *call, node, format string) error {
	drains, err := drainsOf(c, node)
	if err != nil {
		return err
	}
	if format == "json" {
		return c.printJSON(drains)
	}
	rows := table{{"Node", "Service", "Since", "Until", "Reason"}}
	for _, d := range drains {
		until := "lifted"
		if !d.Until.IsZero() {
			until = timestamp(d.Until)
		}
		rows.add(d.Node, cmp.Or(d.ServiceID, "-"), timestamp(d.Since), until, strings.TrimSpace(d.Reason+describeAuthor(d.Author)))
	}
	c.printTable(rows)
	return nil
}

// ownDrains returns the drains of the agent's node. It finds none if the agent or the
// servers cannot say, since maintenance at an agent works without servers.
func ownDrains(c *call) []model.Drain {
	c.config.HttpClient.Timeout = ownDrainsTimeout
	name, err := c.client.Agent().NodeName()
	if err != nil {
		return nil
	}
	drains, _ := drainsOf(c, name)
	return drains
}

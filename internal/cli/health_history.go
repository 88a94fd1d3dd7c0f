package cli

import (
	"cmp"
	"flag"
	"fmt"
	"slices"
	"strings"
	"time"

	"muster/internal/model"
)

var _ = register(
	command{name: "health", synopsis: "Look into the health of services and nodes"},
	command{
		name: "health history", synopsis: "List the changes of status of a service's or a node's checks",
		help:  "A service's history includes the checks of the nodes that it ran on. The oldest change comes first.",
		reach: toServers, setup: healthHistory,
	},
)

func healthHistory(flags *flag.FlagSet) action {
	flags.String("service", "", "The service's `name`")
	flags.String("node", "", "The node's ID, or a `name` that it has or had")
	limit, format := windowFlags(flags), formatFlag(flags)
	return func(c *call) error {
		var periods []model.HealthPeriod
		if err := c.getWith("/v1/history/health", c.givenParams("service", "node", "since", "limit"), &periods); err != nil {
			return fmt.Errorf("Error reading the history: %w", err)
		}
		defer c.noteLimit(len(periods), *limit)
		if *format == "json" {
			return c.printJSON(periods)
		}
		if len(periods) == 0 {
			c.sayf("History keeps no such change of status that this token may read.")
			return nil
		}
		rows := table{{"Time", "Node", "Service", "Check", "Status", "Lasted", "Output"}}
		for _, p := range slices.Backward(periods) {
			rows.add(timestamp(p.From), p.Node, cmp.Or(p.ServiceID, "-"), p.CheckID, periodStatus(p), periodLength(p), periodOutput(p))
		}
		c.printTable(rows)
		return nil
	}
}

func periodStatus(p model.HealthPeriod) string {
	if p.Flaps > 0 {
		return fmt.Sprintf("flapping (%d changes)", p.Flaps)
	}
	return string(p.Status)
}

func periodLength(p model.HealthPeriod) string {
	switch {
	case !p.Until.IsZero():
		return p.Until.Sub(p.From).Round(100 * time.Millisecond).String()
	case p.Status == model.CheckRemoved:
		return "-"
	}
	return max(0, time.Since(p.From)).Round(time.Second).String() + " so far"
}

// periodOutput is one short line. The whole output is in -format=json.
func periodOutput(p model.HealthPeriod) string {
	const most = 160
	output := strings.Join(strings.Fields(p.Output), " ")
	if len(output) > most {
		output = strings.ToValidUTF8(output[:most], "") + "..."
	}
	if model.IsMaintenance(p.CheckID) {
		output += describeAuthor(p.Author)
	}
	return strings.TrimSpace(output)
}

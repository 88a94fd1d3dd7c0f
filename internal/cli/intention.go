package cli

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/consul/api"
)

var _ = register(
	command{name: "intention", synopsis: "Say which services may reach which"},
	command{
		name: "intention check", synopsis: "Test whether one service may connect to another", args: "SOURCE DESTINATION",
		help: "The exit code is 0 if it may, 1 if it may not, and 2 for an error. An intention with permissions counts as\n" +
			"a denial, since there is no request to judge: use 'connect explain' for those.",
		reach: toServers, setup: noFlags(intentionCheck),
	},
	command{name: "intention get", synopsis: "Show an intention", args: "SOURCE|ID [DESTINATION]", reach: toServers, setup: noFlags(intentionGet)},
	command{name: "intention delete", synopsis: "Delete an intention", args: "SOURCE|ID [DESTINATION]", reach: toServers, setup: noFlags(intentionDelete)},
	command{name: "intention list", synopsis: "List all intentions", reach: toServers, setup: noFlags(intentionList)},
	command{
		name: "intention match", synopsis: "List the intentions that apply to a service, in the order in which they are tried",
		args: "SERVICE", reach: toServers, setup: intentionMatch,
	},
)

func intentionCheck(c *call) error {
	check := &api.IntentionCheck{Source: c.arg(0), Destination: c.arg(1), SourceType: api.IntentionSourceConsul}
	allowed, _, err := c.client.Connect().IntentionCheck(check, c.query())
	switch {
	case err != nil:
		return exitWith(2, fmt.Errorf("Error checking the connection: %w", err))
	case !allowed:
		c.sayf("Denied")
		return exitWith(1, nil)
	}
	c.sayf("Allowed")
	return nil
}

// findIntention reads the intention that the arguments name, by its ID or by its two services.
func findIntention(c *call) (found *api.Intention, err error) {
	subject := fmt.Sprintf("ID %q", c.arg(0))
	if len(c.args) == 1 {
		found, _, err = c.client.Connect().IntentionGet(c.arg(0), c.query()) //nolint:staticcheck // the only way to read by ID
	} else {
		subject = fmt.Sprintf("source %q and destination %q", c.arg(0), c.arg(1))
		found, _, err = c.client.Connect().IntentionGetExact(c.arg(0), c.arg(1), c.query())
	}
	if err != nil {
		return nil, fmt.Errorf("Error reading the intention: %w", err)
	}
	if found == nil {
		return nil, fmt.Errorf("Intention with %s not found.", subject)
	}
	return found, nil
}

func intentionGet(c *call) error {
	found, err := findIntention(c)
	if err != nil {
		return err
	}
	rows := table{{"Source:", intentionSource(found)}, {"Destination:", found.DestinationString()}, {"Action:", intentionAction(found)}}
	if found.ID != "" {
		rows.add("ID:", found.ID)
	}
	if found.Description != "" {
		rows.add("Description:", found.Description)
	}
	for _, key := range slices.Sorted(maps.Keys(found.Meta)) {
		rows.add("Meta["+key+"]:", found.Meta[key])
	}
	if !found.CreatedAt.IsZero() {
		rows.add("Created At:", found.CreatedAt.Local().Format(time.RFC850))
	}
	c.printTable(rows)
	return nil
}

func intentionDelete(c *call) error {
	// Deleting by name succeeds whatever the name, so a misspelt one would seem to have closed a path.
	_, err := findIntention(c)
	if err != nil {
		return err
	}
	if len(c.args) == 1 {
		_, err = c.client.Connect().IntentionDelete(c.arg(0), nil) //nolint:staticcheck // the only way to delete by ID
	} else {
		_, err = c.client.Connect().IntentionDeleteExact(c.arg(0), c.arg(1), nil)
	}
	if err != nil {
		return fmt.Errorf("Error deleting the intention: %w", err)
	}
	c.sayf("Intention deleted.")
	return nil
}

func intentionList(c *call) error {
	all, _, err := c.client.Connect().Intentions(c.query())
	if err != nil {
		return fmt.Errorf("Error listing intentions: %w", err)
	}
	if len(all) == 0 {
		return exitWith(2, fmt.Errorf("There are no intentions.")) // Consul's exit code
	}
	rows := table{{"ID", "Source", "Action", "Destination", "Precedence"}}
	for _, each := range all {
		rows.add(each.ID, intentionSource(each), intentionAction(each), each.DestinationString(), each.Precedence)
	}
	c.printTable(rows)
	return nil
}

func intentionMatch(flags *flag.FlagSet) action {
	bySource := flags.Bool("source", false, "Match the service as a source")
	byDestination := flags.Bool("destination", false, "Match the service as a destination, which is the default")
	return func(c *call) error {
		match := &api.IntentionMatch{By: api.IntentionMatchDestination, Names: c.args}
		switch {
		case *bySource && *byDestination:
			return usageErrorf("Only one of -source and -destination may be given")
		case *bySource:
			match.By = api.IntentionMatchSource
		}
		matches, _, err := c.client.Connect().IntentionMatch(match, c.query())
		if err != nil {
			return fmt.Errorf("Error matching intentions: %w", err)
		}
		for _, each := range matches[c.arg(0)] {
			c.sayf("%s", describeIntention(each))
		}
		return nil
	}
}

// describeIntention is the client's String, with the source's peer.
func describeIntention(i *api.Intention) string {
	return printable(fmt.Sprintf("%s => %s (%s)", intentionSource(i), i.DestinationString(), intentionAction(i)))
}

func intentionSource(i *api.Intention) string {
	if i.SourcePeer != "" {
		return "peer:" + i.SourcePeer + "/" + i.SourceString()
	}
	return i.SourceString()
}

func intentionAction(i *api.Intention) string {
	switch count := len(i.Permissions); count {
	case 0:
		return string(i.Action)
	case 1:
		return "1 permission"
	default:
		return fmt.Sprintf("%d permissions", count)
	}
}

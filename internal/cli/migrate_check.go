package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"muster/internal/agent"
	"muster/internal/migrate/consul"
)

// checkMigration prints what a move from a Consul would meet. It needs no Muster agent.
// Each path is the configuration of one Consul agent.
func checkMigration(ctx context.Context, t terminal, from consul.Cluster, configPaths []string) error {
	ready, err := from.Check(ctx)
	if err != nil {
		return fmt.Errorf("Consul does not answer: %v", err) //nolint:errorlint // the hint about -http-addr does not apply
	}
	for _, path := range configPaths {
		warnings, err := agent.Validate([]string{path}, "")
		if err != nil {
			ready.Lacking = append(ready.Lacking, strings.Split(err.Error(), "\n")...)
		}
		// It goes without saying that Consul's own ports and directory are in use.
		ready.Differences = append(ready.Differences, slices.DeleteFunc(warnings, func(w string) bool {
			return strings.Contains(w, "on this machine")
		})...)
	}

	if ready.Version != "" {
		t.sayf("Consul %s, datacenter %s\n", printable(ready.Version), printable(ready.Datacenter))
	}
	rows := table{{"To copy", "Count"}}
	for _, kind := range slices.Sorted(maps.Keys(ready.Records)) {
		rows.add(kind, ready.Records[kind])
	}
	t.printTable(rows)
	t.printOmissions(ready.Omitted)
	t.printList("In use, and missing from Muster", ready.Lacking)
	t.printList("Done differently by Muster", ready.Differences)
	t.printList("The token lacks", ready.MissingRights)
	t.printList("Could not be read, so nothing is known of it", ready.Unread)
	if len(configPaths) == 0 {
		t.sayf("\nNo configuration was examined: give -config-dir for each kind of agent.")
	}
	if ready.Blocked() {
		return exitWith(2, errors.New("\nNothing was changed. Settle what is refused, missing or unread before you move."))
	}
	t.sayf("\nNothing was changed, and nothing that was examined stands in the way of a move.")
	return nil
}

func (t terminal) printList(title string, items []string) {
	if len(items) > 0 {
		t.sayf("\n%s:", title)
	}
	for _, item := range items {
		t.sayf("  - %s", printable(item))
	}
}

package cli

import (
	"flag"
	"fmt"
	"strconv"

	"muster/internal/model"
)

var _ = register(command{
	name: "kv undelete", args: "[KEY_OR_PREFIX]", synopsis: "Bring back what the last delete took",
	help:  "The keys are written anew, with no lock and no time to live. A key that has been written since is left alone.",
	reach: toServers, setup: kvUndelete,
})

func kvUndelete(flags *flag.FlagSet) action {
	format := formatFlag(flags)
	flags.Bool("recurse", false, "Bring back the keys under the prefix")
	flags.Uint64("deleted", 0, "Undo the delete with this `index`, as kv history lists it, not the last one")
	flags.Bool("force", false, "Overwrite keys that have been written since")
	partial := flags.Bool("partial", false, "Go ahead although some of the keys are no longer kept")
	dryRun := flags.Bool("dry-run", false, "Show what would come back, and write nothing")
	return func(c *call) error {
		path, params := "/v1/undelete/kv/"+c.key(), c.givenParams("recurse", "deleted", "force", "partial")
		var outcome model.Undelete
		params.Set("dry-run", "true")
		if err := c.putWith(path, params, nil, &outcome); err != nil {
			return fmt.Errorf("Error! Did not undelete %s: %w", printable(c.key()), err)
		}
		if outcome.Lost > 0 {
			c.warnf("History no longer keeps %d of the keys that this delete took.", outcome.Lost)
			if !*partial && !*dryRun {
				return fmt.Errorf("Error! Nothing was written. Give -partial to bring back %d others, or restore a snapshot.", outcome.Restored)
			}
		}
		if !*dryRun {
			params.Del("dry-run")
			params.Set("deleted", strconv.FormatUint(outcome.Index, 10))
			if err := c.putWith(path, params, nil, &outcome); err != nil {
				return fmt.Errorf("Error! Did not undelete %s: %w", printable(c.key()), err)
			}
		}
		if *format == "json" {
			return c.printJSON(outcome)
		}
		return printUndelete(c, outcome, *dryRun)
	}
}

func printUndelete(c *call, outcome model.Undelete, dryRun bool) error {
	c.sayf("Delete %d, at %s%s:", outcome.Index, timestamp(outcome.Time), describeAuthor(outcome.Author))
	list := func(verb string, keys []string, count int) {
		for _, key := range keys {
			c.sayf("    %s %s", verb, printable(key))
		}
		if count > len(keys) {
			c.sayf("    %s %d more", verb, count-len(keys))
		}
	}
	list("restore", outcome.RestoredKeys, outcome.Restored)
	list("skip", outcome.SkippedKeys, outcome.Skipped)
	if outcome.Skipped > 0 {
		c.sayf("Skipped keys have been written since; -force overwrites them.")
	}
	switch {
	case dryRun:
		c.sayf("Nothing was written.")
	case outcome.Restored == 0:
		return fmt.Errorf("Error! No key was brought back")
	default:
		c.sayf("Success! Keys brought back: %d", outcome.Restored)
	}
	return nil
}

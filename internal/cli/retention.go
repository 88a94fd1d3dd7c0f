package cli

import (
	"flag"
	"fmt"
	"slices"
	"strings"
)

var _ = register(command{
	name: "operator retention", synopsis: "Show or change how much history of keys, records and health is kept",
	help:  "With no option it changes nothing. History that falls outside the new bounds is forgotten at once.",
	reach: toServers, setup: operatorRetention,
})

func operatorRetention(flags *flag.FlagSet) action {
	format := formatFlag(flags)
	age := flags.Duration("max-age", 0, "Keep a change for this `duration`")
	size := flags.Uint("max-size-mb", 0, "Keep at most this `number` of MiB; 0 keeps nothing")
	skip := listFlag(flags, "skip", "Keep no history of the keys with this `prefix`")
	unskip := listFlag(flags, "unskip", "Take back an earlier -skip of this `prefix`")
	return func(c *call) error {
		const path = "/v1/operator/retention"
		var retention struct {
			MaxAge        string
			MaxSize, Size int64
			Skip          []string
		}
		if err := c.getWith(path, nil, &retention); err != nil {
			return fmt.Errorf("Error reading the retention: %w", err)
		}
		if len(c.givenParams("max-age", "max-size-mb", "skip", "unskip")) > 0 {
			setIf(c.given("max-age"), &retention.MaxAge, age.String())
			setIf(c.given("max-size-mb"), &retention.MaxSize, int64(min(*size, 1<<30))<<20)
			for _, prefix := range *unskip {
				i := slices.Index(retention.Skip, strings.TrimPrefix(prefix, "/"))
				if i < 0 {
					return fmt.Errorf("Error! %q is not among the skipped prefixes, %q", prefix, retention.Skip)
				}
				retention.Skip = slices.Delete(retention.Skip, i, i+1)
			}
			retention.Skip = union(retention.Skip, *skip)
			if err := c.putWith(path, nil, retention, nil); err != nil {
				return fmt.Errorf("Error changing the retention: %w", err)
			}
			if err := c.getWith(path, nil, &retention); err != nil {
				return fmt.Errorf("Error reading the retention: %w", err)
			}
		}
		if *format == "json" {
			return c.printJSON(retention)
		}
		c.sayf("Kept for:  %s\nSize:      %.1f of %.1f MiB\nSkipped:   %q",
			retention.MaxAge, float64(retention.Size)/(1<<20), float64(retention.MaxSize)/(1<<20), retention.Skip)
		return nil
	}
}

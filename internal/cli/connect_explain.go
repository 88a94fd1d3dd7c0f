package cli

import (
	"cmp"
	"flag"
	"fmt"
	"net/url"
	"strings"

	"github.com/mitchellh/go-wordwrap"

	"muster/internal/mesh/explain"
)

var _ = register(command{
	name: "connect explain", synopsis: "Say why one service cannot reach another, and what to type", args: "SOURCE DESTINATION",
	help: "It follows the upstream, the discovery chain, the instances, their sidecars, the certificates and the intentions,\n" +
		"and stops at the first that is wrong. The exit code is 0 if the path is clear, 1 if it is not, and 2 for an error\n" +
		"or if the token may not read enough to tell.",
	reach: toServers, setup: connectExplain,
})

func connectExplain(flags *flag.FlagSet) action {
	path := flags.String("path", "", "Follow a request for this `URL-path`, which may have a query")
	method := flags.String("method", "", "Follow a request with this `method`; GET if unset")
	headers := listFlag(flags, "header", "Follow a request with this header, as `name:value`")
	format := formatFlag(flags)
	return func(c *call) error {
		parameters := url.Values{"source": {c.arg(0)}, "destination": {c.arg(1)}, "header": *headers}
		if *path != "" || *method != "" {
			parameters.Set("path", cmp.Or(*path, "/"))
			parameters.Set("method", *method)
		}
		var report explain.Report
		if err := c.getWith("/v1/connect/explain", parameters, &report); err != nil {
			return exitWith(2, fmt.Errorf("Error following the path: %w", err))
		}
		if *format != "json" {
			c.printExplanation(report)
		} else if err := c.printJSON(report); err != nil {
			return exitWith(2, err)
		}
		return exitWith(map[explain.Status]int{explain.Wrong: 1, explain.Unknown: 2}[report.Status], nil)
	}
}

func (t terminal) printExplanation(report explain.Report) {
	const margin = "\n                       "
	for _, step := range report.Steps {
		status := string(step.Status)
		if step.Status == explain.Wrong {
			status = strings.ToUpper(status)
		}
		text := strings.ReplaceAll(wordwrap.WrapString(printable(step.Summary), detailWidth), "\n", margin)
		if step.Command != "" && step.Status != explain.Wrong {
			text += margin + printable(step.Command)
		}
		t.sayf("%-8s %-13s %s", status, step.Name, text)
	}
	source, destination := printable(report.Source), printable(report.Destination)
	switch report.Status {
	case explain.OK:
		t.sayf("\n%s can reach %s.", source, destination)
	case explain.Unknown:
		t.sayf("\nNothing that could be judged keeps %s from %s.", source, destination)
	default:
		t.sayf("\n%s cannot reach %s. To mend it:\n\n    %s", source, destination, printable(report.Steps[len(report.Steps)-1].Command))
	}
}

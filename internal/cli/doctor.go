package cli

import (
	"context"
	"flag"
	"fmt"
	"strings"
	"time"

	"github.com/mitchellh/go-wordwrap"

	"muster/internal/doctor/diagnose"
)

const (
	// doctorTimeout bounds the wait for an agent that hangs. One that works answers within five
	// seconds.
	doctorTimeout = 15 * time.Second
	detailWidth   = 96
)

var _ = register(command{
	name:     "doctor",
	synopsis: "Say what is wrong with the cluster, and what to type",
	help: "It examines this agent, every server, what other clients have reported and the catalog, and needs no\n" +
		"leader. The exit code is 0 when the servers and this agent are well, 1 for warnings, and 2 if something\n" +
		"is critical or the agent cannot be asked.",
	reach: toServers,
	setup: doctorCommand,
})

func doctorCommand(flags *flag.FlagSet) action {
	format := formatFlag(flags)
	fleet := flags.Bool("fleet", false, "Let other clients and the catalog count in the exit code")
	return func(c *call) error {
		ctx, cancel := context.WithTimeout(context.Background(), doctorTimeout)
		defer cancel()
		var report diagnose.Report
		if _, err := c.client.Raw().Query("/v1/operator/doctor", &report, c.query().WithContext(ctx)); err != nil {
			return exitWith(diagnose.Critical.Rank(), fmt.Errorf("Error examining the cluster: %w", err))
		}
		if report.FleetSeverity == "" {
			report = withFleetUnseen(report)
		}
		if *format != "json" {
			c.printReport(report)
		} else if err := c.printJSON(report); err != nil {
			return err
		}
		if *fleet {
			return exitWith(report.FleetSeverity.Rank(), nil)
		}
		return exitWith(report.Severity.Rank(), nil)
	}
}

// withFleetUnseen completes the report of an agent of release 0.1.0.
func withFleetUnseen(report diagnose.Report) diagnose.Report {
	report.FleetSeverity = diagnose.Warning
	if report.Severity == diagnose.Critical {
		report.FleetSeverity = diagnose.Critical
	}
	report.Fleet = []diagnose.Finding{{
		Code: diagnose.NotExamined, Severity: diagnose.Warning, Nodes: []string{report.Agent}, Command: "muster doctor -http-addr=NEWER_AGENT",
		Summary: "Other clients and the catalog were not examined", Detail: "The agent that looked runs release 0.1.0. Ask a newer one.",
	}}
	return report
}

func (t terminal) printReport(report diagnose.Report) {
	if len(report.Servers) > 0 {
		rows := table{{"Server", "Address", "Role", "State", "Version"}}
		for _, s := range report.Servers {
			rows.add(s.Name, s.Address, s.Role, serverState(s), s.Version)
		}
		t.printTable(rows)
		t.sayf("")
	}
	t.printFindings(report.Findings)
	switch {
	case len(report.Findings) > 0:
	case len(report.Fleet) > 0:
		t.sayf("The control plane of %s is healthy. Voters that can fail without losing the quorum: %d.", report.Datacenter, report.FailureTolerance)
	default:
		t.sayf("%s is healthy. Voters that can fail without losing the quorum: %d.", report.Datacenter, report.FailureTolerance)
	}
	if len(report.Fleet) > 0 {
		t.sayf("\nIn the rest of the fleet, which only -fleet counts in the exit code:\n")
		t.printFindings(report.Fleet)
	}
}

func (t terminal) printFindings(findings []diagnose.Finding) {
	for i, f := range findings {
		if i > 0 {
			t.sayf("")
		}
		t.sayf("%s: %s [%s]", strings.ToUpper(string(f.Severity)), printable(f.Summary), f.Code)
		t.sayf("%s\n\n    %s", indent(wordwrap.WrapString(printable(f.Detail), detailWidth)), printable(f.Command))
	}
}

func serverState(s diagnose.Server) string {
	switch {
	case !s.Reachable:
		return "no answer"
	case s.Lagging:
		return fmt.Sprintf("lagging by %d", *s.Behind)
	}
	return "up"
}

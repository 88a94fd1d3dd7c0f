package diagnose

import (
	"fmt"
	"slices"
	"time"

	"muster/internal/model"
)

// serverFaults finds what is wrong with single servers that are running.
func (c *cluster) serverFaults() (findings []Finding) {
	severity := Critical // without a leader, any of them may be why
	if c.led() {
		severity = Warning
	}
	for _, s := range c.servers {
		f := Finding{Severity: severity, Nodes: []string{s.Name}}
		switch reason := c.whyUnreachable(s); {
		case reason != "":
			host, port := model.SplitHostPort(s.Address)
			f.Code, f.Command = ServerUnreachable, "nc -vz "+quote(host, port)
			f.Summary = fmt.Sprintf("Server %s runs, and cannot be reached at its advertised address %s", s.Name, s.Address)
			f.Detail = reason + ". Correct its advertise_addr, ports.server or TLS settings, or open the port. Test it from another server."
		case s.status != nil && s.status.DiskFault != "":
			f.Code, f.Severity, f.Command = DiskFault, Critical, c.diskCommand(s.ID)
			f.Summary = fmt.Sprintf("Server %s cannot write its log", s.Name)
			f.Detail = fmt.Sprintf("Its disk says: %s. Free some space or mend the disk, or replace the server.", s.status.DiskFault)
		case s.status != nil && s.status.SlowDisk:
			f.Code, f.Command = DiskFault, c.diskCommand(s.ID)
			f.Summary = fmt.Sprintf("Server %s has a slow disk", s.Name)
			f.Detail = fmt.Sprintf("Its latest write to the log took %s. Find what else uses that disk, or replace it.",
				s.status.WriteTime.Round(100*time.Millisecond))
		case leads(s.status) && leads(c.reference) && s.status != c.reference:
			f.Code, f.Severity, f.Command = TwoLeaders, Critical, "muster snapshot save -stale -http-addr=THAT_SERVER FILE"
			f.Nodes = append(f.Nodes, c.reference.Name)
			f.Summary = fmt.Sprintf("Both %s and %s lead", s.Name, c.reference.Name)
			f.Detail = "They were recovered apart, or one has not heard of the other's recovery, and each takes writes that the other lacks. " +
				"Choose the side to keep. Save the other's data, then stop its servers and start them on empty data directories."
		case s.Lagging:
			f.Code, f.Command = ServerLagging, "muster operator autopilot state"
			f.Summary = fmt.Sprintf("Server %s lags behind the leader", s.Name)
			f.Detail = fmt.Sprintf("Its log is %s short, and it %s. Unless it is catching up, "+
				"look at its disk and at the network between it and the leader.", count(int(*s.Behind), "entry", "entries"), lastHeard(s.status.LastContact))
		default:
			continue
		}
		findings = append(findings, f)
	}
	if refusing := names(c.where(func(s Server) bool { return s.silence.Denied })); len(refusing) > 0 {
		findings = append(findings, Finding{
			Code: NotExamined, Severity: Warning, Nodes: refusing, Command: "muster doctor -token=TOKEN",
			Summary: fmt.Sprintf("%s not examined", are(refusing)),
			Detail:  "A server tells about itself only to a token with operator:read, or with agent:read on its name. Ask again with one.",
		})
	}
	return findings
}

// whyUnreachable returns who cannot reach a running server and why, or "".
func (c *cluster) whyUnreachable(s Server) string {
	// One that gossips and was never admitted counts too: a wrong address keeps it out.
	if !s.Reachable && s.silence.Reason != "" && (s.silence.Running || s.Role == Outsider) {
		return fmt.Sprintf("%s found: %s", c.Agents[0].Name, s.silence.Reason)
	}
	for _, agent := range c.Agents {
		if agent.Raft != nil && s.Reachable && agent.Raft.Unreached[s.Name] != "" {
			return fmt.Sprintf("%s found: %s", agent.Name, agent.Raft.Unreached[s.Name])
		}
	}
	return ""
}

func (c *cluster) diskCommand(nodeID string) string {
	agent := c.Agents[slices.IndexFunc(c.Agents, func(a Agent) bool { return a.NodeID == nodeID })]
	return "df -h " + quote(agent.Disk.Path)
}

func lastHeard(ago time.Duration) string {
	if ago < 0 {
		return "has not heard from a leader since it started"
	}
	return fmt.Sprintf("last heard from the leader %s ago", ago.Round(100*time.Millisecond))
}

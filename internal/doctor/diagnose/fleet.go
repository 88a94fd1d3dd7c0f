package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"muster/internal/model"
)

// The findings about one agent's clock and configuration, and about the fleet.
const (
	WrongClock        Code = "wrong-clock"
	ReloadFailed      Code = "reload-failed"
	NotReported       Code = "not-reported"
	FailedNodes       Code = "failed-nodes"
	NoHealthyInstance Code = "no-healthy-instance"
	FlappingCheck     Code = "flapping-check"
)

// MaxClockOffset is how far an agent's clock may be from the servers'.
const MaxClockOffset = 5 * time.Second

// A ClientReport is what a client has told a server about itself. It holds facts, not
// findings, so no client can choose the command that an operator is told to run.
type ClientReport struct {
	Boot   model.Boot
	Serial uint64 // rises with each report of a boot
	Agent  *Agent // nil if nothing is wrong
}

// ServerView is what one server knows of the fleet.
type ServerView struct {
	Reports []ClientReport
	Catalog *Catalog // nil if the server's state is too old
	// Members is the server's whole list, if it has attached clients. Gossip knows nothing
	// of those, nor they of the clients that gossip.
	Members []model.Member `cbor:",omitempty"`
}

// Catalog is what is wrong in the catalog.
type Catalog struct {
	Unhealthy []string // the services whose instances are all critical
	Flapping  []model.HealthPeriod
	Partial   bool // the token may not read all nodes and services
}

// Own returns what is wrong with one agent, as far as that does not depend on any other.
func Own(agent Agent, datacenter string, now time.Time) []Finding {
	c := &cluster{Facts: Facts{Now: now, Datacenter: datacenter, Agents: []Agent{agent}}}
	return slices.Concat(c.agentFindings(agent), c.claims(), c.openAPIs(), c.securityFindings())
}

// Shared returns the findings about the datacenter as a whole. It leaves out those that Own
// has for the agent that looks, and those that say only what it was not shown.
func Shared(facts Facts) []Finding {
	report, own := Diagnose(facts), Own(facts.Agents[0], facts.Datacenter, facts.Now)
	return slices.DeleteFunc(slices.Concat(report.Findings, report.Fleet), func(f Finding) bool {
		return f.Code == NotReported || f.Code == NotExamined || has(own, f.Code)
	})
}

func (c *cluster) agentFindings(agent Agent) []Finding {
	return slices.Concat(c.deniedRegistrations(agent), c.certificates(agent), lowDisk(agent), wrongClock(agent), failedReload(agent))
}

func wrongClock(agent Agent) []Finding {
	if agent.ClockOffset.Abs() <= MaxClockOffset {
		return nil
	}
	side := "ahead of"
	if agent.ClockOffset < 0 {
		side = "behind"
	}
	return []Finding{{
		Code: WrongClock, Severity: Warning, Nodes: []string{agent.Name}, Command: "timedatectl status",
		Summary: fmt.Sprintf("The clock of %s is %v %s the servers'", agent.Name, agent.ClockOffset.Abs().Round(time.Second), side),
		Detail:  "Certificates and tokens may look expired there, or not yet valid, and its log's times mislead. Have it keep time by NTP.",
	}}
}

func failedReload(agent Agent) []Finding {
	if agent.ReloadFailure == "" {
		return nil
	}
	return []Finding{{
		Code: ReloadFailed, Severity: Warning, Nodes: []string{agent.Name}, Command: "muster reload",
		Summary: fmt.Sprintf("%s could not reload its configuration", agent.Name),
		Detail:  fmt.Sprintf("It runs with the old one, and may not start again. Mend the files, and reload there. It says: %s", agent.ReloadFailure),
	}}
}

// withClockOffsets sets each server's offset from the middle one of their clocks.
func withClockOffsets(agents []Agent) []Agent {
	var clocks []time.Time
	for _, agent := range agents {
		if agent.Raft != nil && !agent.Clock.IsZero() {
			clocks = append(clocks, agent.Clock)
		}
	}
	slices.SortFunc(clocks, time.Time.Compare)
	agents = slices.Clone(agents)
	for i, agent := range agents {
		if len(clocks) > 0 && !agent.Clock.IsZero() {
			// An even number of clocks has two in the middle, and nothing says which is right.
			early, late := agent.Clock.Sub(clocks[(len(clocks)-1)/2]), agent.Clock.Sub(clocks[len(clocks)/2])
			agents[i].ClockOffset = slices.MaxFunc([]time.Duration{early, late}, func(a, b time.Duration) int { return cmp.Compare(a.Abs(), b.Abs()) })
		}
	}
	return agents
}

// fleetFindings are about other clients and the catalog. They must not hold up an upgrade of the servers.
func (c *cluster) fleetFindings() []Finding {
	reports := map[model.Boot]ClientReport{}
	var catalog *Catalog
	for _, view := range c.Views {
		catalog = cmp.Or(catalog, view.Catalog)
		for _, report := range view.Reports {
			if report.Serial >= reports[report.Boot].Serial {
				reports[report.Boot] = report
			}
		}
	}
	var own []Finding
	var unseen, failed []string
	for _, m := range c.Members {
		switch report, reported := reports[m.Boot]; {
		case m.Server != nil || m.NodeID == c.Agents[0].NodeID || m.Status == model.MemberLeft:
		case m.Status == model.MemberFailed:
			failed = append(failed, m.Name)
		case !reported:
			unseen = append(unseen, m.Name)
		case report.Agent != nil:
			agent := *report.Agent
			agent.Name, agent.NodeID, agent.Raft = m.Name, m.NodeID, nil
			if m.Waiting && agent.Claim.Outcome == model.ClaimNameHeld {
				agent.Claim = model.Verdict{} // gossip tells the same
			}
			own = append(own, Own(agent, c.Datacenter, c.Now)...)
		}
	}
	members := c.memberFindings()
	if has(members, FailedMembers) {
		failed = nil
	}
	return slices.Concat(grouped(append(own, c.waitingMembers(false)...)), members, failedNodes(failed),
		catalogFindings(catalog), deniedUpstreams(c.DeniedUpstreams), notReported(unseen))
}

// groupSummaries say what many agents have in common.
var groupSummaries = map[Code]string{
	RegistrationDenied:  "ACLs deny a registration",
	CertificateExpiry:   "a certificate is near its end, or past it",
	LowDisk:             "the disk is nearly full",
	WrongClock:          "the clock is wrong",
	ReloadFailed:        "the configuration could not be reloaded",
	OpenAPI:             "the API is open to the network",
	NameConflict:        "another agent has the name",
	IDConflict:          "another agent has the node ID",
	AgentUnreachable:    "the leader cannot reach it",
	ServerNameUnchecked: "the client has a server's certificate",
}

// grouped makes one finding of all that have the same code and severity on several agents.
func grouped(findings []Finding) (groups []Finding) {
	alike := map[string][]Finding{}
	for _, f := range findings {
		key := string(f.Code) + " " + string(f.Severity)
		alike[key] = append(alike[key], f)
	}
	for _, key := range slices.Sorted(maps.Keys(alike)) {
		var nodes []string
		for _, f := range alike[key] {
			nodes = append(nodes, f.Nodes...)
		}
		slices.Sort(nodes)
		if nodes = slices.Compact(nodes); len(nodes) == 1 || len(alike[key]) == 1 {
			groups = append(groups, alike[key]...)
			continue
		}
		group := alike[key][0]
		group.Detail = fmt.Sprintf("They are %s. One of them: %s. %s", and(nodes), group.Summary, group.Detail)
		group.Summary, group.Nodes = fmt.Sprintf("%d agents: %s", len(nodes), cmp.Or(groupSummaries[group.Code], string(group.Code))), nodes
		groups = append(groups, group)
	}
	return groups
}

func failedNodes(names []string) []Finding {
	if len(names) == 0 {
		return nil
	}
	return []Finding{{
		Code: FailedNodes, Severity: Warning, Nodes: names, Command: "muster members -status=failed",
		Summary: fmt.Sprintf("%s not answering", are(names)),
		Detail:  "A failed node's services are out of DNS and of healthy answers. Start its agent again, or remove it with `muster force-leave`.",
	}}
}

func notReported(names []string) []Finding {
	if len(names) == 0 {
		return nil
	}
	return []Finding{{
		Code: NotReported, Severity: Warning, Nodes: names, Command: "muster members -detailed",
		Summary: fmt.Sprintf("Nothing is known of the troubles of %s", and(names)),
		Detail: "A client reports to a server within seconds of its start, or of that server's. These have just started, cannot reach a server, " +
			"or run release 0.1.0, or else this token lacks operator:read. Run `muster doctor` there.",
	}}
}

func catalogFindings(catalog *Catalog) (findings []Finding) {
	if catalog == nil || catalog.Partial {
		f := Finding{
			Code: NotExamined, Severity: Warning, Command: "muster catalog services", Summary: "The health of services was not examined",
			Detail: "No server of this version with a current state answered, or the token lacks operator:read.",
		}
		if catalog != nil {
			f.Summary, f.Detail = "The health of some services was not examined", "The token lacks service:read or node:read on some names."
		}
		findings = append(findings, f)
	}
	if catalog == nil {
		return findings
	}
	if names := catalog.Unhealthy; len(names) > 0 {
		findings = append(findings, Finding{
			Code: NoHealthyInstance, Severity: Warning, Command: quote("muster", "health", "history", "-service="+names[0]),
			Summary: fmt.Sprintf("%s without a healthy instance", are(names)),
			Detail:  "Every instance has a critical check or is in maintenance, so lookups find nothing. The history says since when, and why.",
		})
	}
	if flapping := catalog.Flapping; len(flapping) > 0 {
		var checks, nodes []string
		for _, p := range flapping {
			checks, nodes = append(checks, p.CheckID+" on "+p.Node), append(nodes, p.Node)
		}
		slices.Sort(nodes)
		findings = append(findings, Finding{
			Code: FlappingCheck, Severity: Warning, Nodes: slices.Compact(nodes), Command: quote("muster", "health", "history", "-node="+flapping[0].Node),
			Summary: fmt.Sprintf("Check %s flapping", are(checks)),
			Detail: fmt.Sprintf("The first has changed %d times since %s, and last failed with: %.200s. Mend the cause, or give the check "+
				"failures_before_critical and success_before_passing.", flapping[0].Flaps, flapping[0].From.Format(time.RFC3339), strings.TrimSpace(flapping[0].Output)),
		})
	}
	return findings
}

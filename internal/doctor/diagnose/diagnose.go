// Package diagnose says what is wrong with a datacenter's agents, and what mends it.
//
// It does no I/O and reads no clock: Facts go in, and a Report comes out for the
// command line and the web UI alike. It names causes, so a finding that merely
// follows from another is left out.
package diagnose

import (
	"cmp"
	"slices"
)

// Severity is how bad a finding is.
type Severity string

// The severities, from best to worst.
const (
	Healthy  Severity = "healthy"
	Warning  Severity = "warning"
	Critical Severity = "critical"
)

// Rank is 0, 1 or 2, as monitoring plugins exit.
func (s Severity) Rank() int { return slices.Index([]Severity{Healthy, Warning, Critical}, s) }

// Code names a kind of finding, for programs.
type Code string

// The kinds of finding. docs/operating.md lists each.
const (
	QuorumLost         Code = "quorum-lost"
	TwoLeaders         Code = "two-leaders"
	QuorumAtRisk       Code = "quorum-at-risk"
	NoLeader           Code = "no-leader"
	NoServers          Code = "no-servers"
	NotBootstrapped    Code = "not-bootstrapped"
	Partitioned        Code = "partitioned"
	ServerDown         Code = "server-down"
	ServerUnreachable  Code = "server-unreachable"
	ServerLagging      Code = "server-lagging"
	DiskFault          Code = "disk-fault"
	JoinsOnlySelf      Code = "joins-only-self"
	ForeignCluster     Code = "foreign-cluster"
	JoinRefused        Code = "join-refused"
	NameConflict       Code = "name-conflict"
	IDConflict         Code = "id-conflict"
	AgentUnreachable   Code = "agent-unreachable"
	FailedMembers      Code = "failed-members"
	MixedVersions      Code = "mixed-versions"
	RegistrationDenied Code = "registration-denied"
	CertificateExpiry  Code = "certificate-expiry"
	LowDisk            Code = "low-disk"
	OpenAPI            Code = "open-api"
	NotExamined        Code = "not-examined"
)

// A Finding is one thing that is wrong.
type Finding struct {
	Code     Code
	Severity Severity
	Summary  string   // one line
	Detail   string   // the cause, then the cure
	Nodes    []string // by name
	Command  string   // what to type; a word in capitals is the operator's to fill in
}

// A Report is the state of one datacenter.
type Report struct {
	Datacenter string
	Agent      string // who looked
	Severity   Severity
	Findings   []Finding // worst first

	// Fleet has the findings about other clients and the catalog. Only FleetSeverity counts them too.
	Fleet         []Finding
	FleetSeverity Severity

	Servers          []Server // by name
	Quorum           int      // 0 if no server showed its Raft configuration
	FailureTolerance int      // how many more voters can fail
}

// Diagnose judges the facts.
func Diagnose(facts Facts) Report {
	facts.Agents = withClockOffsets(facts.Agents)
	c := survey(facts)
	joining := c.joinFindings()
	findings := slices.Concat(c.serverFindings(joining), joining)
	for _, agent := range facts.Agents {
		findings = slices.Concat(findings, c.agentFindings(agent), c.authority(agent), stalledReplication(agent.Name, agent.Replication))
	}
	findings = slices.Concat(findings, c.openAPIs(), c.securityFindings())
	findings = append(findings, failingPeerings(facts.FailingPeerings)...)
	findings = append(findings, failingAuthMethods(facts.AuthMethods)...)
	findings = append(findings, mirrorFindings(facts.Migration)...)
	fleet := c.fleetFindings()

	report := Report{
		Datacenter: facts.Datacenter, Agent: facts.Agents[0].Name,
		Findings: worstFirst(findings), Severity: worst(findings),
		Fleet: worstFirst(fleet), FleetSeverity: worst(slices.Concat(findings, fleet)),
		Servers: append([]Server{}, c.servers...),
		Quorum:  c.quorum(), FailureTolerance: max(0, c.spareVoters()),
	}
	return report
}

func worstFirst(findings []Finding) []Finding {
	sorted := append([]Finding{}, findings...)
	slices.SortStableFunc(sorted, func(a, b Finding) int { return cmp.Compare(b.Severity.Rank(), a.Severity.Rank()) })
	return sorted
}

func worst(findings []Finding) Severity {
	if len(findings) == 0 {
		return Healthy
	}
	return worstFirst(findings)[0].Severity
}

// Unsettled reports whether a finding could be due to an election or a burst of writes that is
// under way, and so be gone a moment later.
func (r Report) Unsettled() bool {
	return has(r.Findings, NoLeader, TwoLeaders, Partitioned, ServerLagging)
}

func has(findings []Finding, codes ...Code) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return slices.Contains(codes, f.Code) })
}

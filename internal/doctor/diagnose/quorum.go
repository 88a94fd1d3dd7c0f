package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"muster/internal/model"
)

const recoverCommand = "muster operator raft recover"

// serverFindings explains why there is no leader, or how near the cluster is to
// having none. The findings about joining may have explained it already.
func (c *cluster) serverFindings(joining []Finding) []Finding {
	faults := c.serverFaults()
	explained := has(faults, ServerUnreachable, DiskFault)
	stranded := c.reference == nil && has(joining, JoinsOnlySelf, ForeignCluster, JoinRefused, IDConflict)
	switch {
	case c.led() && c.spareVoters() < 0:
		return append([]Finding{c.partitioned()}, faults...)
	case c.led():
		return slices.Concat(c.tolerance(), faults)
	case c.spareVoters() < 0:
		return append([]Finding{c.quorumLost()}, faults...)
	case c.reference == nil && c.clusterRemembered() != nil:
		return append(c.clusterRemembered(), faults...)
	case explained || stranded:
		return faults
	case c.reference != nil:
		return append([]Finding{c.noLeader()}, faults...)
	case slices.ContainsFunc(c.servers, func(s Server) bool { return s.status != nil }):
		return append([]Finding{c.notBootstrapped()}, faults...)
	case has(faults, NotExamined):
		return faults
	}
	return []Finding{c.noServers()}
}

func (c *cluster) quorumLost() Finding {
	voters, down := len(c.voters()), c.downVoters()
	f := Finding{
		Code: QuorumLost, Severity: Critical, Nodes: names(down), Command: recoverCommand,
		Summary: fmt.Sprintf("The quorum is lost: %s down", are(names(down))),
		Detail: fmt.Sprintf("A leader needs %d of the %d voters, and %d can be reached, so nothing can be written. "+
			"Start what is down, with its data, and the cluster goes on by itself. If it is gone for good, go on without it.",
			c.quorum(), voters, voters-len(down)),
	}
	if len(down) >= c.quorum() {
		f.Command += " -accept-data-loss"
		f.Detail += " The missing voters are a majority, so they may hold writes that no survivor has."
	}
	return f
}

// partitioned explains a leader whose majority this agent cannot see. Either this agent is cut
// off, or the leader is about to step down.
func (c *cluster) partitioned() Finding {
	unseen := names(c.downVoters())
	return Finding{
		Code: Partitioned, Severity: Warning, Nodes: unseen, Command: "muster doctor -http-addr=SERVER",
		Summary: fmt.Sprintf("%s cannot reach %s, yet there is a leader", c.Agents[0].Name, and(unseen)),
		Detail:  "A leader needs some of them, so the fault is in the network between them and this agent. Look from a server.",
	}
}

func (c *cluster) tolerance() []Finding {
	down := c.where(func(s Server) bool { return !s.running() && s.Role != Outsider })
	atRisk := c.spareVoters() == 0 && len(c.voters()) > 1
	var findings []Finding
	switch {
	case atRisk && len(c.downVoters()) > 0:
		missing := names(c.downVoters())
		down = slices.DeleteFunc(down, func(s Server) bool { return s.Voter })
		findings = append(findings, Finding{
			Code: QuorumAtRisk, Severity: Warning, Nodes: missing, Command: pruneCommand(missing[0]),
			Summary: fmt.Sprintf("One more failure would lose the quorum: %s down", are(missing)),
			Detail: fmt.Sprintf("A leader needs %d of the %d voters, and exactly that many are left. "+
				"Start what is down. If it is gone for good, remove it and start a new server in its place.", c.quorum(), len(c.voters())),
		})
	case atRisk:
		findings = append(findings, Finding{
			Code: QuorumAtRisk, Severity: Warning, Nodes: names(c.voters()),
			Command: "muster agent -server -data-dir=DIRECTORY -retry-join=" + c.joinAddress(),
			Summary: "One failure would lose the quorum: there are only two voters",
			Detail:  fmt.Sprintf("A leader needs both %s. Start a third server, and any one may fail.", and(names(c.voters()))),
		})
	}
	for _, s := range down {
		findings = append(findings, Finding{
			Code: ServerDown, Severity: Warning, Nodes: []string{s.Name}, Command: pruneCommand(s.Name),
			Summary: fmt.Sprintf("Server %s is down", s.Name),
			Detail:  fmt.Sprintf("This %s does not answer at %s. Start it. If it is gone for good, remove it.", s.Role, s.Address),
		})
	}
	return findings
}

// joinAddress returns where a live server gossips.
func (c *cluster) joinAddress() string {
	for _, m := range c.Members {
		if m.Server != nil && m.Status == model.MemberAlive {
			return m.Addr.String()
		}
	}
	return "ADDRESS"
}

func pruneCommand(name string) string { return "muster force-leave -prune " + quote(name) }

func (c *cluster) noLeader() Finding {
	return Finding{
		Code: NoLeader, Severity: Critical, Nodes: names(c.voters()), Command: "muster monitor -log-level=debug",
		Summary: "Enough voters are running, and they have elected no leader",
		Detail: "An election takes about a second. One that goes on means that the servers cannot reach each other's server port, " +
			"or that their disks or processors are too slow for performance.raft_multiplier. A server's log shows which.",
	}
}

func (c *cluster) notBootstrapped() Finding {
	seen := names(c.where(func(s Server) bool { return s.Reachable }))
	// One that expects no servers only ever waits for the others.
	speaker := slices.MaxFunc(c.where(func(s Server) bool { return s.status != nil }),
		func(a, b Server) int { return a.status.Expect - b.status.Expect })
	unanswered, reasons := c.unansweredJoins()
	return Finding{
		Code: NotBootstrapped, Severity: Critical, Nodes: seen, Command: joinCommand(unanswered),
		Summary: fmt.Sprintf("The cluster has not started: %s waiting for more servers", are(seen)),
		Detail: fmt.Sprintf("%s has no cluster because %s.%s Start the other servers, or join them if they are running.",
			speaker.Name, speaker.status.WaitingFor, reasons),
	}
}

func (c *cluster) noServers() Finding {
	var known []string
	for _, silence := range c.Silent {
		known = append(known, silence.Member.Name)
	}
	cause := "It has met none."
	if len(known) > 0 {
		cause = fmt.Sprintf("Of those that it knows, %s down.", are(known))
	}
	unanswered, reasons := c.unansweredJoins()
	return Finding{
		Code: NoServers, Severity: Critical, Nodes: append(known, c.Agents[0].Name), Command: joinCommand(unanswered),
		Summary: fmt.Sprintf("%s reaches no server", c.Agents[0].Name),
		Detail:  cause + reasons + " Start the servers, or join one that is running.",
	}
}

// unansweredJoins returns the listed addresses at which nobody answers, and a sentence on them.
func (c *cluster) unansweredJoins() (targets []string, sentence string) {
	var reasons []string
	for _, agent := range c.Agents {
		for _, join := range agent.Joins {
			// Whoever is there may have joined us since the last try.
			joined := slices.ContainsFunc(c.Members, func(m model.Member) bool { return m.Addr == join.Addr && m.Status == model.MemberAlive })
			if join.Failure != "" && !joined && !slices.Contains(targets, join.Target) {
				targets, reasons = append(targets, join.Target), append(reasons, fmt.Sprintf("%s (%s)", join.Target, join.Failure))
			}
		}
	}
	if len(targets) == 0 {
		return nil, ""
	}
	return targets, fmt.Sprintf(" Listed to join, and unreachable: %s.", and(reasons))
}

func joinCommand(targets []string) string {
	// What stands for cloud auto-join has spaces, and is no address.
	targets = slices.DeleteFunc(targets, func(target string) bool { return strings.Contains(target, " ") })
	if len(targets) == 0 {
		return "muster join ADDRESS"
	}
	return "muster join " + quote(targets...)
}

// WhyNoLeader says in a clause why a server knows of no leader, going only by
// what that server has at hand.
func WhyNoLeader(status model.ServerStatus, members []model.Member) string {
	if status.ClusterID == "" {
		return fmt.Sprintf("server %s has no cluster yet, because %s", status.Name, status.WaitingFor)
	}
	facts := Facts{Members: members, Agents: []Agent{{NodeID: status.NodeID, Raft: &status}}}
	for _, m := range members {
		if m.Server != nil && m.Status == model.MemberAlive {
			facts.Silent = append(facts.Silent, Silence{Member: m, Running: true})
		}
	}
	c := survey(facts)
	if c.spareVoters() < 0 {
		return fmt.Sprintf("%d of the %d voters are needed, and %s down; see muster doctor", c.quorum(), len(c.voters()), are(names(c.downVoters())))
	}
	return "an election is under way; if this lasts, see muster doctor"
}

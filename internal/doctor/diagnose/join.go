package diagnose

import (
	"fmt"
	"slices"
	"time"

	"muster/internal/model"
)

// refusalLife is how long a refusal counts. One that goes on is repeated at every
// retry_interval, which is 30 s by default.
const refusalLife = 90 * time.Second

// joinFindings finds what keeps agents out of the pool or the catalog.
func (c *cluster) joinFindings() (findings []Finding) {
	for _, agent := range c.Agents {
		findings = append(findings, onlySelf(agent)...)
	}
	return slices.Concat(findings, c.unfinishedTakeOver(), c.refusals(), c.claims(), c.waitingMembers(true))
}

func onlySelf(agent Agent) []Finding {
	var targets []string
	for _, join := range agent.Joins {
		if !join.Self {
			return nil
		}
		targets = append(targets, join.Target)
	}
	// A leader has its cluster, so it needs no join to succeed.
	if len(targets) == 0 || !agent.Alone || leads(agent.Raft) {
		return nil
	}
	return []Finding{{
		Code: JoinsOnlySelf, Severity: Critical, Nodes: []string{agent.Name}, Command: "muster join ADDRESS",
		Summary: fmt.Sprintf("Every join address of %s leads back to itself", agent.Name),
		Detail:  fmt.Sprintf("It lists only %s, so it has joined nobody. Join another agent now, and add that one to retry_join.", and(targets)),
	}}
}

func (c *cluster) refusals() (findings []Finding) {
	severity := Warning
	if c.reference == nil {
		severity = Critical // it is why this agent has no cluster
	}
	at := map[model.RefusalCause]int{} // several agents may have refused the same stranger
	for _, agent := range c.Agents {
		for _, refusal := range agent.Refusals {
			if refusal.Age > refusalLife {
				continue
			}
			if i, seen := at[refusal.Cause]; seen {
				if !slices.Contains(findings[i].Nodes, agent.Name) {
					findings[i].Nodes = append(findings[i].Nodes, agent.Name)
				}
				continue
			}
			f := Finding{Severity: severity, Nodes: []string{agent.Name}, Detail: refusal.Reason + "."}
			switch refusal.Cause {
			case model.RefusedForeign:
				f.Code, f.Command = ForeignCluster, "muster leave -http-addr=STRAY_AGENT"
				f.Summary = fmt.Sprintf("%s and an agent of another cluster refuse each other", agent.Name)
			case model.RefusedRebuilt:
				f.Code, f.Command = ForeignCluster, takeOverCommand+" -http-addr=NEW_SERVER "+quote(refusal.Missing)
				f.Summary = fmt.Sprintf("The servers of cluster %s are missing, and its agents have met another cluster", refusal.Missing)
			case model.RefusedSucceeded:
				f.Code, f.Command = ForeignCluster, "muster join -http-addr=OLD_AGENT ADDRESS"
				f.Summary = "An agent has not followed the cluster that took over from its own"
			case model.RefusedClone:
				f.Code, f.Command = IDConflict, cloneCommand
				f.Summary = "Two machines have the same node ID"
			default:
				f.Code, f.Command = JoinRefused, "muster join ADDRESS"
				f.Summary = fmt.Sprintf("%s and another agent refuse to gossip", agent.Name)
			}
			at[refusal.Cause], findings = len(findings), append(findings, f)
		}
	}
	return findings
}

const cloneCommand = "muster agent -config-dir=CONFIG_DIR -data-dir=EMPTY_DIRECTORY"

// claims finds the agents that say that they wait for a name or an ID.
func (c *cluster) claims() (findings []Finding) {
	for _, agent := range c.Agents {
		holder := agent.Claim.Holder
		f := Finding{Severity: Warning, Nodes: []string{agent.Name}}
		switch agent.Claim.Outcome {
		case model.ClaimNameHeld:
			f = nameConflict(agent.Name, agent.NodeID, holder)
		case model.ClaimCloned, model.ClaimIDHeld:
			f.Code, f.Command, f.Nodes = IDConflict, cloneCommand, slices.Compact([]string{agent.Name, holder.Name})
			f.Summary = fmt.Sprintf("%s has the node ID of %s", agent.Name, holder.Name)
			f.Detail = fmt.Sprintf("The agent at %s keeps the ID %s for as long as it may be alive. If both are meant to run, stop %s, "+
				"remove its node_id if one is set, and start it on an empty data directory.", holder.Addr, agent.NodeID, agent.Name)
		case model.ClaimUnreachable:
			if agent.Raft != nil {
				continue // a server's address has a finding of its own
			}
			f.Code, f.Command = AgentUnreachable, "muster agent -config-dir=CONFIG_DIR -advertise=ADDRESS"
			f.Summary = fmt.Sprintf("The leader cannot reach %s, so it is not in the catalog", agent.Name)
			f.Detail = "Open its gossip port for TCP and UDP, or start it with an address at which the servers can reach it. " +
				"If it does not gossip, its log says why it cannot attach to a server."
		default:
			continue
		}
		findings = append(findings, f)
	}
	return findings
}

// waitingMembers finds in gossip the servers, or else the clients, that wait for a name and were not asked.
func (c *cluster) waitingMembers(servers bool) (findings []Finding) {
	for _, m := range c.Members {
		if !m.Waiting || (m.Server != nil) != servers || m.Status != model.MemberAlive || slices.ContainsFunc(c.Agents, func(a Agent) bool { return a.NodeID == m.NodeID }) {
			continue
		}
		var holder model.Holder
		for _, other := range c.Members {
			if !other.Waiting && model.CompareNodeNames(other.Name, m.Name) == 0 {
				holder = model.Holder{Name: other.Name, NodeID: other.NodeID, Addr: other.Addr}
			}
		}
		findings = append(findings, nameConflict(m.Name, m.NodeID, holder))
	}
	return findings
}

func nameConflict(name, waitingID string, holder model.Holder) Finding {
	who := "Another node"
	if holder.Addr.IsValid() {
		who = fmt.Sprintf("Node %s at %s", holder.NodeID, holder.Addr)
	}
	return Finding{
		Code: NameConflict, Severity: Warning, Nodes: []string{name}, Command: "muster agent -config-dir=CONFIG_DIR -node=OTHER_NAME",
		Summary: fmt.Sprintf("Two agents want the name %s", name),
		Detail: fmt.Sprintf("%s has it. Node %s waits, and takes it when the holder fails or leaves. "+
			"If both are meant to run, start one under another name.", who, waitingID),
	}
}

package diagnose

import (
	"fmt"
	"slices"
)

// ClusterRemembered is the finding that empty servers wait for an earlier cluster.
const ClusterRemembered Code = "cluster-remembered"

const takeOverCommand = "muster operator raft take-over"

// clusterRemembered explains servers that start no cluster under an earlier one's agents.
// It returns nothing if that is not why they wait.
func (c *cluster) clusterRemembered() []Finding {
	var nodes, ids []string
	for _, agent := range c.Agents {
		for _, memory := range agent.Remembered {
			nodes, ids = append(nodes, memory.Name), append(ids, memory.ClusterID)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	slices.Sort(nodes)
	slices.Sort(ids)
	nodes, ids = slices.Compact(nodes), slices.Compact(ids)
	waiting := names(c.where(func(s Server) bool { return s.status != nil }))
	return []Finding{{
		Code: ClusterRemembered, Severity: Critical, Nodes: waiting, Command: takeOverCommand + " " + quote(ids...),
		Summary: fmt.Sprintf("%s empty and waiting, because agents remember cluster %s", are(waiting), and(ids)),
		Detail: fmt.Sprintf("It is remembered by %s. Start its servers with their data, and it goes on by itself. If the data is lost, "+
			"`muster snapshot restore FILE` starts a cluster from a backup, and this command an empty one. Under ACLs both take the server's agent_recovery token.", and(nodes)),
	}}
}

// unfinishedTakeOver finds a leader that still waits for the restore or take-over that started its cluster.
func (c *cluster) unfinishedTakeOver() []Finding {
	for _, agent := range c.Agents {
		if leads(agent.Raft) && len(agent.Replacing) > 0 {
			return []Finding{{
				Code: ClusterRemembered, Severity: Critical, Nodes: []string{agent.Name}, Command: "muster snapshot restore FILE",
				Summary: fmt.Sprintf("The cluster was started to replace %s, and serves nothing yet", and(agent.Replacing)),
				Detail:  "The restore or take-over that started it has not finished. If it failed, run it again, or `" + takeOverCommand + "` to go on empty.",
			}}
		}
	}
	return nil
}

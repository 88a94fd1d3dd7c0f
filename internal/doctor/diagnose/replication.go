package diagnose

import (
	"fmt"

	"muster/internal/model"
)

// ReplicationStalled is the finding of a secondary datacenter that cannot copy ACLs.
const ReplicationStalled Code = "acl-replication-stalled"

// stalledReplication judges a server's status, which is running only on the leader.
func stalledReplication(server string, status model.ReplicationStatus) []Finding {
	if !status.Failing() {
		return nil
	}
	return []Finding{{
		Code: ReplicationStalled, Severity: Warning, Nodes: []string{server},
		Command: "muster acl set-agent-token replication SECRET",
		Summary: fmt.Sprintf("ACL replication from %s has stalled", status.SourceDatacenter),
		Detail: fmt.Sprintf("%s found: %s. Changes to policies, roles and global tokens are not arriving. If the token was refused or is missing, "+
			"give every server here one that has acl:write in %s. Otherwise mend that datacenter, or the link to it.",
			server, status.LastErrorMessage, status.SourceDatacenter),
	}}
}

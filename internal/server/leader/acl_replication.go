package leader

import (
	"muster/internal/model"
	"muster/internal/op"
)

// ACLReplicator copies the primary datacenter's policies and roles, and if asked its
// global tokens. Its Run method is a Duty.
type ACLReplicator struct {
	*replicator[op.GlobalACLsRequest, model.ACLSet]
}

// NewACLReplicator returns the replicator of a secondary datacenter that has ACLs on.
func NewACLReplicator(r Replication, withTokens bool) ACLReplicator {
	return ACLReplicator{newReplicator(r, op.ACLFeed(withTokens))}
}

// Status says how replication has gone while this server led. Consul has an index for
// each kind of record. Here they arrive together, so all are the same.
func (r ACLReplicator) Status() model.ReplicationStatus {
	status := r.replicator.Status()
	status.ReplicationType, status.ReplicatedRoleIndex = "policies", status.ReplicatedIndex
	if r.feed.Request.Tokens {
		status.ReplicationType, status.ReplicatedTokenIndex = "tokens", status.ReplicatedIndex
	}
	return status
}

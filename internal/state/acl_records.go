package state

import "muster/internal/model"

// HasACLRecords reports whether this state has had tokens or policies.
func (s *Snapshot) HasACLRecords() bool {
	return s.BootstrapIndex() != 0 || s.Policy(model.ManagementPolicyID) != nil
}

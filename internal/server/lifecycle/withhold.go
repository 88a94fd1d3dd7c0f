package lifecycle

import (
	"strings"

	"muster/internal/model"
)

// withhold reports whether a failed node has checks that must turn critical before
// boot brings it back, and plans that change. The next plan goes on.
func (s *step) withhold(boot model.Boot) bool {
	owner := s.catalog.Owner(boot.NodeID)
	if owner == nil || !owner.Failed() {
		return false
	}
	restarted := owner.Boot != boot
	if !restarted && !resyncsOnReturn(s.members[boot.NodeID].Member) {
		return false
	}
	change := s.catalog.NextWithholding(owner.Boot, restarted)
	if len(change.Checks) == 0 {
		return false
	}
	s.change(change, boot.NodeID)
	return true
}

// resyncsOnReturn reports whether an agent that was only cut off reports its checks
// again. One of release 0.1 does so only if its token can read its node.
func resyncsOnReturn(member model.Member) bool { return !strings.HasPrefix(member.Version, "0.1.") }

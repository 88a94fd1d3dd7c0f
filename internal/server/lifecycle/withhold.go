package lifecycle

import (
	"strings"

	"muster/internal/model"
)

// withholdChecks plans to make a failed node's checks critical before boot brings the
// node back. It reports whether it did, and the caller then waits for a later step.
//
// While a node is failed, its serfHealth check alone keeps its services out of answers.
// Their own checks still show results from before the failure, and the services may
// have died since. If serfHealth passed first, they would be offered again. So the node
// returns only in a step that finds no check left to change. The checks do not stay
// critical: the agent sees its owner record change, and reports them again.
func (s *step) withholdChecks(boot model.Boot) bool {
	owner := s.catalog.Owner(boot.NodeID)
	if owner == nil || !owner.Failed() {
		return false
	}
	restarted := owner.Boot != boot
	if !restarted && !resyncsOnReturn(s.member(boot.NodeID).Member) {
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
// again. One of release 0.1 does so only if its token can read its node, so its checks
// might stay critical.
func resyncsOnReturn(member model.Member) bool { return !strings.HasPrefix(member.Version, "0.1.") }

package lifecycle

import "muster/internal/model"

// withhold reports whether a failed node has checks that must turn critical before
// another boot brings it back, and plans that change. The next plan goes on.
func (s *step) withhold(boot model.Boot) bool {
	owner := s.catalog.Owner(boot.NodeID)
	if owner == nil || !owner.Failed() || owner.Boot == boot {
		return false
	}
	change := s.catalog.NextWithholding(owner.Boot)
	if len(change.Checks) == 0 {
		return false
	}
	s.change(change, boot.NodeID)
	return true
}

package state

import (
	"context"

	"muster/internal/model"
)

// Withholding makes checks of a failed node critical before the node returns. Their
// results are from before the failure, and the services may have died since.
type Withholding struct {
	Boot   model.Boot // the one that failed
	Checks []*model.Check
}

// Submit implements NodeChange. It writes as the failed boot would, so it fails
// with model.ErrConflict once another owns the node.
func (w Withholding) Submit(ctx context.Context, p Proposer) error {
	return submit(ctx, p, SyncNode, NodeSync{Boot: w.Boot, Checks: w.Checks})
}

const (
	withheldOutput = "The node has returned after a failure, and its agent has not yet reported this check"
	// withholdingBytes keeps one entry small. A node with more checks takes several.
	withholdingBytes = 256 << 10
)

// NextWithholding returns a change for checks of a boot's node that are not yet
// critical. It has no checks when none are left. Restarted says that another boot
// is bringing the node back.
func (s *Snapshot) NextWithholding(boot model.Boot, restarted bool) Withholding {
	next, size := Withholding{Boot: boot}, 0
	for _, check := range s.Checks(boot.NodeID) {
		// A TTL may not have ended, and an agent that was only cut off has gone on
		// probing. It says so at once, but that would not bring a session back.
		mayStand := check.Type == model.CheckTTL || !restarted
		keepsSession := mayStand && checkSessions.holds(s, join(boot.NodeID, check.ID, ""))
		if check.ID == model.SerfCheckID || check.Status == model.Critical || keepsSession {
			continue
		}
		withheld := *check
		withheld.Status, withheld.Output = model.Critical, withheldOutput
		next.Checks = append(next.Checks, &withheld)
		if size += withheld.Size(); size >= withholdingBytes {
			break
		}
	}
	return next
}

package consensus

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"muster/internal/model"
)

// A witness is a server that answered before a recovery.
type witness struct {
	model.ServerStatus
	announced bool // its log holds an announcement that is not settled
}

func (w witness) is(peer model.Peer) bool { return w.NodeID == peer.NodeID && w.DiskID == peer.DiskID }

var errLed = model.ErrConflict.Errorf(model.NothingToRecover + ": the cluster has a leader")

// planRecovery decides from what the witnesses say. A leader that any of them has
// heard from within leaderSilence counts as reachable.
func planRecovery(witnesses []witness, leaderSilence time.Duration) (plan model.RecoveryPlan, _ error) {
	for _, w := range witnesses {
		if slices.ContainsFunc(w.Peers, func(p model.Peer) bool { return p.Leader }) && w.LastContact >= 0 && w.LastContact < leaderSilence {
			return plan, errLed
		}
	}
	// The best log holds every committed entry that any survivor has.
	witnesses = slices.SortedFunc(slices.Values(witnesses), func(a, b witness) int {
		return cmp.Or(cmp.Compare(b.Log.Term, a.Log.Term), cmp.Compare(b.Log.Index, a.Log.Index),
			cmp.Compare(a.DiskFault, b.DiskFault), cmp.Compare(a.NodeID, b.NodeID))
	})
	if len(witnesses) == 0 || len(witnesses[0].Peers) == 0 {
		return plan, model.ErrFailed.Errorf("no server that answers has any of the cluster's data: start one that has, or restore a snapshot into a new cluster")
	}
	keeper := witnesses[0]
	if keeper.DiskFault != "" {
		return plan, model.ErrFailed.Errorf("server %s has the best log but cannot write it (%s): mend that first", keeper.Name, keeper.DiskFault)
	}

	voters, surviving, able := 0, 0, 0
	for _, peer := range keeper.Peers {
		i := slices.IndexFunc(witnesses, func(w witness) bool { return w.is(peer) })
		if i < 0 {
			plan.Dropped = append(plan.Dropped, peer)
		}
		if peer.Voter {
			voters++
		}
		if peer.Voter && i >= 0 {
			surviving++
			if witnesses[i].DiskFault == "" {
				able++
			}
		}
	}
	if able >= quorum(voters) {
		return plan, model.ErrConflict.Errorf(model.NothingToRecover+": %d of %d voters answer, which is a quorum. "+
			"If they elect no leader, they cannot reach each other: see muster doctor", able, voters)
	}
	switch {
	case surviving+quorum(voters) <= voters:
		plan.LossRisk = fmt.Sprintf("only %d of %d voters survive, so the others may have committed writes that no survivor has", surviving, voters)
	case keeper.announced:
		plan.LossRisk = "the voters were changing, or a snapshot was being restored, so others may have gone on without the survivors"
	}

	digest := sha256.New()
	for _, w := range witnesses {
		votes := slices.ContainsFunc(keeper.Peers, func(p model.Peer) bool { return w.is(p) && p.Voter })
		plan.Stay = append(plan.Stay, model.Survivor{Log: w.Log, Peer: model.Peer{
			NodeID: w.NodeID, DiskID: w.DiskID, Name: w.Name, Address: w.Address, Voter: votes,
		}})
		fmt.Fprintln(digest, w.DiskID, w.Log)
	}
	plan.ID = fmt.Sprintf("%x", digest.Sum(nil)[:8])
	return plan, nil
}

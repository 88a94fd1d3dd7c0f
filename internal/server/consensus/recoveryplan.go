package consensus

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"muster/internal/model"
)

// A survivor is a server that answers during a recovery.
type survivor struct {
	model.ServerStatus
	announced bool // its log holds an announcement that is not settled
}

func (s survivor) is(peer model.Peer) bool { return s.NodeID == peer.NodeID && s.DiskID == peer.DiskID }

var errHasLeader = model.ErrConflict.Errorf(model.NothingToRecover + ": the cluster has a leader")

// planRecovery chooses the log to keep, and says whether acknowledged writes may be lost.
// It refuses if a survivor has heard from a leader within leaderSilence.
//
// It keeps the most up-to-date log, by Raft's election rule: highest last term, then
// highest index. A committed entry is on a quorum of the voters. So if the surviving voters
// overlap every quorum, one of them has the entry, and the chosen log has it too.
//
// That argument needs the voters to be those in the chosen log. A change of voters is
// announced on a quorum of the old ones before it begins (see changePeer), so the chosen
// log would hold the announcement. If it holds no unsettled one, no later set of voters has
// existed. If either condition fails, the plan's LossRisk says so.
func planRecovery(survivors []survivor, leaderSilence time.Duration) (plan model.RecoveryPlan, _ error) {
	for _, s := range survivors {
		if slices.ContainsFunc(s.Peers, func(p model.Peer) bool { return p.Leader }) && s.LastContact >= 0 && s.LastContact < leaderSilence {
			return plan, errHasLeader
		}
	}
	// Most up-to-date log first. Among equal logs, a working disk comes first.
	survivors = slices.SortedFunc(slices.Values(survivors), func(a, b survivor) int {
		return cmp.Or(cmp.Compare(b.Log.Term, a.Log.Term), cmp.Compare(b.Log.Index, a.Log.Index),
			cmp.Compare(a.DiskFault, b.DiskFault), cmp.Compare(a.NodeID, b.NodeID))
	})
	if len(survivors) == 0 || len(survivors[0].Peers) == 0 {
		return plan, model.ErrFailed.Errorf("no server that answers has any of the cluster's data: start one that has, or restore a snapshot into a new cluster")
	}
	chosen := survivors[0]
	if chosen.DiskFault != "" {
		return plan, model.ErrFailed.Errorf("server %s has the best log but cannot write it (%s): mend that first", chosen.Name, chosen.DiskFault)
	}

	voters, surviving, writable := 0, 0, 0
	for _, peer := range chosen.Peers {
		i := slices.IndexFunc(survivors, func(s survivor) bool { return s.is(peer) })
		if i < 0 {
			plan.Dropped = append(plan.Dropped, peer)
		}
		if peer.Voter {
			voters++
		}
		if peer.Voter && i >= 0 {
			surviving++
			if survivors[i].DiskFault == "" {
				writable++
			}
		}
	}
	if writable >= quorum(voters) {
		return plan, model.ErrConflict.Errorf(model.NothingToRecover+": %d of %d voters answer, which is a quorum. "+
			"If they elect no leader, they cannot reach each other: see muster doctor", writable, voters)
	}
	switch {
	case surviving+quorum(voters) <= voters:
		plan.LossRisk = fmt.Sprintf("only %d of %d voters survive, so the others may have committed writes that no survivor has", surviving, voters)
	case chosen.announced:
		plan.LossRisk = "the voters were changing, or a snapshot was being restored, so others may have gone on without the survivors"
	}

	// The ID covers each survivor's log position, so it changes if any log has moved on.
	digest := sha256.New()
	for _, s := range survivors {
		votes := slices.ContainsFunc(chosen.Peers, func(p model.Peer) bool { return s.is(p) && p.Voter })
		plan.Stay = append(plan.Stay, model.Survivor{Log: s.Log, Peer: model.Peer{
			NodeID: s.NodeID, DiskID: s.DiskID, Name: s.Name, Address: s.Address, Voter: votes,
		}})
		fmt.Fprintln(digest, s.DiskID, s.Log)
	}
	plan.ID = fmt.Sprintf("%x", digest.Sum(nil)[:8])
	return plan, nil
}

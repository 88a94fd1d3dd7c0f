package consensus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"muster/internal/lib/pace"
	"muster/internal/model"
)

// Recovery makes a working cluster of the servers that are left when a quorum is lost for
// good:
//
//  1. Ask every server for its log position, and choose a log. planRecovery says when that
//     loses no acknowledged write.
//  2. Freeze the survivors, so that they acknowledge nothing more, and check that the plan
//     has not changed. Until here nothing is written, and a failure leaves only a freeze
//     that expires.
//  3. The server with the chosen log saves a new epoch, in one write, and restarts Raft as
//     the only voter (beginEpoch).
//  4. Every other server rejoins with an empty log when it learns of the new epoch
//     (rejoinEmpty).
//
// Raft connections are accepted only within one epoch, so no server of the old epoch can
// vote in the new one or send it entries. Servers that were dropped can still form a quorum
// of the old epoch until they learn of the new one, and what they commit then is set aside
// with their logs. That is why recovery refuses while gossip can still reach one of them.

const (
	// recoveryTimeout bounds the time from the freeze to the new epoch. The freeze lasts
	// longer, so that no survivor resumes before then.
	recoveryTimeout = 3 * time.Second
	freezeDuration  = recoveryTimeout + 2*time.Second
	// resumeTimeout is how long the server whose log was kept gets to take the lead.
	resumeTimeout = 30 * time.Second
)

// Recover makes a working cluster of the servers that answer, and returns once it
// has a leader. It needs none itself. It fails with model.ErrConflict, having
// changed nothing, if recovering is not called for or not what was agreed to.
func (n *Node) Recover(ctx context.Context, req model.RecoveryRequest) (model.RecoveryPlan, error) {
	<-n.started
	servers := n.knownServers()
	plan, err := n.checkedPlan(ctx, n.askRecoveryStatus(ctx, servers), req)
	// A leader takes a moment to notice that it has lost its quorum, so ask once more.
	if errors.Is(err, errHasLeader) && pace.Sleep(ctx, 3*n.opts.Tuning.timeout()) {
		plan, err = n.checkedPlan(ctx, n.askRecoveryStatus(ctx, servers), req)
	}
	if err != nil || req.DryRun {
		return plan, err
	}
	return plan, n.executeRecovery(ctx, plan, req)
}

// askRecoveryStatus asks servers about their logs, and then any other peers that those logs
// name.
func (n *Node) askRecoveryStatus(ctx context.Context, servers []raft.Server) (all []response) {
	for len(servers) > 0 {
		ctx, cancel := context.WithTimeout(ctx, askTimeout)
		all = append(all, n.askAll(ctx, servers, request{Verb: verbRecoveryStatus})...)
		cancel()
		servers = nil
		for _, r := range all {
			for _, peer := range r.Status.Peers {
				named := serverFor(peer)
				asked := slices.ContainsFunc(all, func(other response) bool { return other.server.ID == named.ID })
				queued := slices.ContainsFunc(servers, func(s raft.Server) bool { return s.ID == named.ID })
				if r.err == nil && !asked && !queued {
					servers = append(servers, named)
				}
			}
		}
	}
	return all
}

func serverFor(peer model.Peer) raft.Server {
	return voter(serverID(peer.NodeID, peer.DiskID), peer.Address)
}

// checkedPlan plans a recovery from the responses, and fails unless it is needed and is the
// one that the operator agreed to.
func (n *Node) checkedPlan(ctx context.Context, responses []response, req model.RecoveryRequest) (model.RecoveryPlan, error) {
	if n.takeOverUnfinished() {
		// A recovery starts a history, which would hand the old fleet to an empty cluster.
		return model.RecoveryPlan{}, model.ErrConflict.Errorf("cluster %s was started to replace another and has no data to recover: "+
			"empty the servers' data directories, and run the restore or take-over again", n.ClusterID())
	}
	var survivors []survivor
	own := n.record.Load().Lineage
	for _, r := range responses {
		if r.Lineage.descends(own) {
			return model.RecoveryPlan{}, model.ErrConflict.Errorf(model.NothingToRecover+": server %s has been through a recovery already", r.Status.Name)
		}
		if r.err == nil {
			survivors = append(survivors, survivor{r.Status, r.Announced})
		}
	}
	plan, err := planRecovery(survivors, n.opts.Tuning.timeout())
	if err != nil {
		return plan, err
	}
	for _, peer := range plan.Dropped {
		if m, known := n.members.servers()[serverFor(peer).ID]; known && m.Status == model.MemberAlive && n.stillGossips(ctx, m) {
			return plan, model.ErrConflict.Errorf("server %s is still running, though it does not answer at %s: stop it, or mend the network", m.Name, peer.Address)
		}
	}
	named := func(p model.Peer) bool {
		return strings.EqualFold(p.NodeID, req.Drop) || strings.EqualFold(p.Name, req.Drop)
	}
	switch {
	case req.Drop != "" && !slices.ContainsFunc(plan.Dropped, named):
		return plan, model.ErrConflict.Errorf("%q is not among the servers that are missing from the quorum", req.Drop)
	case req.Plan != "" && req.Plan != plan.ID:
		return plan, model.ErrConflict.Errorf("the servers have changed since the plan was shown: run the command again")
	case plan.LossRisk != "" && !req.AcceptDataLoss && !req.DryRun:
		return plan, model.ErrConflict.Errorf("acknowledged writes may be lost: %s. To go on regardless, add -accept-data-loss", plan.LossRisk)
	}
	return plan, nil
}

func (n *Node) stillGossips(ctx context.Context, m model.Member) bool {
	ctx, cancel := context.WithTimeout(ctx, askTimeout/2)
	defer cancel()
	answered, _ := n.gossip.Probe(ctx, m.Addr)
	return answered == m.Boot
}

// executeRecovery freezes the survivors, checks the plan again, and has the server with the
// chosen log begin a new epoch. It returns once that server leads.
func (n *Node) executeRecovery(ctx context.Context, plan model.RecoveryPlan, req model.RecoveryRequest) error {
	var survivors []raft.Server
	for _, s := range plan.Stay {
		survivors = append(survivors, serverFor(s.Peer))
	}
	frozenCtx, cancel := context.WithTimeout(ctx, recoveryTimeout)
	defer cancel()
	responses := n.askAll(frozenCtx, survivors, request{Verb: verbFreeze})
	if err := n.firstError(responses); err != nil {
		return model.ErrFailed.Errorf("nothing was changed, since a server dropped out; run the command again: %w", err)
	}
	req.Plan = plan.ID
	if _, err := n.checkedPlan(frozenCtx, responses, req); err != nil {
		return err
	}
	chosen := survivors[0]
	if _, err := n.ask(frozenCtx, chosen, request{Verb: verbRecover, Reason: describe(plan)}); err != nil {
		return model.ErrFailed.Errorf("the recovery may not have taken place; run the command again: %w", err)
	}

	ctx, cancel = context.WithTimeout(ctx, resumeTimeout)
	defer cancel()
	for pace.Sleep(ctx, 10*time.Millisecond) {
		answer, err := n.ask(ctx, chosen, request{Verb: verbStatus})
		if err == nil && answer.Leading {
			return nil
		}
	}
	return model.ErrFailed.Errorf("server %s has recovered but does not lead yet: see its log", plan.Stay[0].Name)
}

func describe(plan model.RecoveryPlan) string {
	var dropped []string
	for _, peer := range plan.Dropped {
		dropped = append(dropped, strings.TrimSpace(peer.Name+" ("+peer.Address+")"))
	}
	loss := "no write was lost"
	if plan.LossRisk != "" {
		loss = "writes may have been lost"
	}
	return fmt.Sprintf("its log was kept, %s dropped, and %s", strings.Join(dropped, ", "), loss)
}

// announced reports whether the log holds an announcement that is not settled. It reads the
// unapplied entries from the newest back, and asks the FSM about the rest.
func (n *Node) announced() (bool, error) {
	e := n.engine.Load()
	if e == nil {
		return false, errRaftUnavailable
	}
	var entry raft.Log
	for index, applied := e.LastIndex(), n.fsm.applied.Load(); index > applied; index-- {
		if err := e.logs.GetLog(index, &entry); errors.Is(err, raft.ErrLogNotFound) {
			break
		} else if err != nil {
			return false, err
		}
		switch mark(entry.Extensions) {
		case markAnnounce:
			return true, nil
		case markSettle, markRestore:
			return false, nil
		}
	}
	return n.fsm.unsettled.Load(), nil
}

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

const (
	// recoveryTimeout bounds the time from the freeze to the choice of a log, and
	// the survivors stay frozen for longer.
	recoveryTimeout = 3 * time.Second
	freezeLife      = recoveryTimeout + 2*time.Second
	// resumeTimeout is how long the server whose log was kept gets to take the lead.
	resumeTimeout = 30 * time.Second
)

// Recover makes a working cluster of the servers that answer, and returns once it
// has a leader. It needs none itself. It fails with model.ErrConflict, having
// changed nothing, if recovering is not called for or not what was agreed to.
func (n *Node) Recover(ctx context.Context, req model.RecoveryRequest) (model.RecoveryPlan, error) {
	<-n.started
	servers := n.knownServers()
	plan, err := n.plan(ctx, n.canvass(ctx, servers), req)
	// A leader takes a moment to notice that its quorum has just gone.
	if errors.Is(err, errLed) && pace.Sleep(ctx, 3*n.opts.Tuning.timeout()) {
		plan, err = n.plan(ctx, n.canvass(ctx, servers), req)
	}
	if err != nil || req.DryRun {
		return plan, err
	}
	return plan, n.carryOut(ctx, plan, req)
}

// canvass asks servers for their logs, and then any others that those logs name.
func (n *Node) canvass(ctx context.Context, servers []raft.Server) (all []response) {
	for len(servers) > 0 {
		ctx, cancel := context.WithTimeout(ctx, askTimeout)
		all = append(all, n.askAll(ctx, servers, request{Verb: verbTestify})...)
		cancel()
		servers = nil
		for _, r := range all {
			for _, peer := range r.Status.Peers {
				named := serverFor(peer)
				if r.err == nil && !slices.ContainsFunc(all, func(asked response) bool { return asked.server.ID == named.ID }) &&
					!slices.ContainsFunc(servers, func(s raft.Server) bool { return s.ID == named.ID }) {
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

// plan checks that the responses call for the recovery that was asked for.
func (n *Node) plan(ctx context.Context, responses []response, req model.RecoveryRequest) (model.RecoveryPlan, error) {
	var witnesses []witness
	own := n.record.Load().Lineage
	for _, r := range responses {
		if r.Lineage.descends(own) {
			return model.RecoveryPlan{}, model.ErrConflict.Errorf(model.NothingToRecover+": server %s has been through a recovery already", r.Status.Name)
		}
		if r.err == nil {
			witnesses = append(witnesses, witness{r.Status, r.Announced})
		}
	}
	plan, err := planRecovery(witnesses, n.opts.Tuning.timeout())
	if err != nil {
		return plan, err
	}
	for _, peer := range plan.Dropped {
		if m, known := n.peers.servers()[serverFor(peer).ID]; known && m.Status == model.MemberAlive && n.stillGossips(ctx, m) {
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

// carryOut freezes the survivors, so that their logs cannot move on, and has the
// one with the best log start a new epoch. The others then yield to it.
func (n *Node) carryOut(ctx context.Context, plan model.RecoveryPlan, req model.RecoveryRequest) error {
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
	if _, err := n.plan(frozenCtx, responses, req); err != nil {
		return err
	}
	keeper := survivors[0]
	if _, err := n.ask(frozenCtx, keeper, request{Verb: verbRecover, Reason: describe(plan)}); err != nil {
		return model.ErrFailed.Errorf("the recovery may not have taken place; run the command again: %w", err)
	}

	ctx, cancel = context.WithTimeout(ctx, resumeTimeout)
	defer cancel()
	for pace.Sleep(ctx, 10*time.Millisecond) {
		if answer, err := n.ask(ctx, keeper, request{Verb: verbStatus}); err == nil && answer.Leading {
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

// announced reports whether the log ends with an announcement that is not settled.
func (n *Node) announced() (bool, error) {
	e := n.engine.Load()
	if e == nil {
		return false, errCut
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

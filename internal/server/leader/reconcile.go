package leader

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"muster/internal/model"
	"muster/internal/server/lifecycle"
	"muster/internal/state"
)

const (
	maxProbes  = 512 // at once; each holds a socket
	maxChanges = 256 // at once, so that they share log entries
)

// reconciler is the Nodes duty during one leadership. Its planner belongs to the
// goroutine in run.
type reconciler struct {
	*Nodes
	planner *lifecycle.Planner
	open    map[*lifecycle.Request]chan<- lifecycle.Answer

	probing    sync.WaitGroup
	probeSlots chan struct{}
	probed     chan probeResult
}

type probeResult struct {
	probe  lifecycle.Probe
	answer model.Boot
}

func newReconciler(n *Nodes) *reconciler {
	planner := lifecycle.NewPlanner(n.ReapAfter)
	planner.IsPeer = n.isPeer
	return &reconciler{
		Nodes:      n,
		planner:    planner,
		open:       map[*lifecycle.Request]chan<- lifecycle.Answer{},
		probeSlots: make(chan struct{}, maxProbes),
		probed:     make(chan probeResult),
	}
}

func (r *reconciler) run(ctx context.Context) {
	defer r.stop()
	restored := r.Store.Watch(state.OwnerTopic("")) // no node has this ID, so only a restore wakes it
	defer restored.Close()
	membersChanged := r.observe()
	defer r.Attached.Follow()
	var attachedChanged <-chan struct{}
	var history string
	for ctx.Err() == nil {
		catalog := r.Store.Snapshot()
		if attachedChanged == nil || catalog.History() != history {
			attachedChanged, history = r.Attached.Lead(catalog), catalog.History()
		}
		for nodeID, boots := range r.Attached.TakeChanges() {
			r.planner.ObserveAttached(nodeID, boots)
		}
		plan := r.planner.Step(catalog, time.Now())
		r.execute(ctx, plan)
		select {
		case <-ctx.Done():
		case <-restored.C:
		case <-time.After(time.Until(plan.Next)):
		case <-membersChanged:
		case <-attachedChanged:
		case call := <-r.claims:
			r.addClaim(call)
		case result := <-r.probed:
			r.planner.Probed(result.probe, result.answer, time.Now())
		}
		membersChanged = r.drain(membersChanged)
	}
}

func (r *reconciler) observe() <-chan struct{} {
	changed := r.Gossip.Changed()
	r.planner.Observe(r.Gossip.All(), time.Now())
	return changed
}

// drain gives the planner all the claims, probe results and member changes that are
// waiting, so that one step decides them together. It returns the channel for the next
// member change.
func (r *reconciler) drain(membersChanged <-chan struct{}) <-chan struct{} {
	for {
		select {
		case call := <-r.claims:
			r.addClaim(call)
		case result := <-r.probed:
			r.planner.Probed(result.probe, result.answer, time.Now())
		default:
			select {
			case <-membersChanged:
				return r.observe()
			default:
				return membersChanged
			}
		}
	}
}

func (r *reconciler) addClaim(call claimCall) {
	request := r.planner.Claim(call.claim, call.rights, time.Now())
	r.open[request] = call.answer
}

// execute sends a plan's answers, starts its probes, and waits for its changes. A
// change that fails needs no retry here, since the planner reviews its node again.
func (r *reconciler) execute(ctx context.Context, plan lifecycle.Plan) {
	for _, answer := range plan.Answers {
		r.open[answer.Request] <- answer
		delete(r.open, answer.Request)
	}
	for _, probe := range plan.Probes {
		r.probing.Go(func() { r.runProbe(ctx, probe) })
	}
	var changes errgroup.Group
	changes.SetLimit(maxChanges)
	for _, change := range plan.Changes {
		changes.Go(func() error { return change.Submit(ctx, r.Proposer) })
	}
	if err := changes.Wait(); err != nil {
		pauseAfter(ctx, r.Logger, "Could not update a node in the catalog", err)
	}
}

func (r *reconciler) runProbe(ctx context.Context, probe lifecycle.Probe) {
	r.probeSlots <- struct{}{}
	answer := r.probe(ctx, probe)
	<-r.probeSlots
	select {
	case r.probed <- probeResult{probe, answer}:
	case <-ctx.Done():
	}
}

// stop fails the open claims with model.ErrNoLeader, so that their agents ask the next
// leader.
func (r *reconciler) stop() {
	for _, answer := range r.open {
		answer <- lifecycle.Answer{Err: model.ErrNoLeader}
	}
	r.probing.Wait()
}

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
	gossiped := r.observe()
	for ctx.Err() == nil {
		plan := r.planner.Step(r.Store.Snapshot(), time.Now())
		r.carryOut(ctx, plan)
		select {
		case <-ctx.Done():
		case <-restored.C:
		case <-time.After(time.Until(plan.Next)):
		case <-gossiped:
		case call := <-r.claims:
			r.take(call)
		case result := <-r.probed:
			r.planner.Probed(result.probe, result.answer, time.Now())
		}
		gossiped = r.catchUp(gossiped)
	}
}

func (r *reconciler) observe() <-chan struct{} {
	changed := r.Gossip.Changed()
	r.planner.Observe(r.Gossip.All(), time.Now())
	return changed
}

// catchUp takes in all that has queued, so that one step decides it together.
func (r *reconciler) catchUp(gossiped <-chan struct{}) <-chan struct{} {
	for {
		select {
		case call := <-r.claims:
			r.take(call)
		case result := <-r.probed:
			r.planner.Probed(result.probe, result.answer, time.Now())
		default:
			select {
			case <-gossiped:
				return r.observe()
			default:
				return gossiped
			}
		}
	}
}

func (r *reconciler) take(call claimCall) {
	r.open[r.planner.Claim(call.claim, call.rights, time.Now())] = call.answer
}

func (r *reconciler) carryOut(ctx context.Context, plan lifecycle.Plan) {
	for _, answer := range plan.Answers {
		r.open[answer.Request] <- answer
		delete(r.open, answer.Request)
	}
	for _, probe := range plan.Probes {
		r.probing.Go(func() { r.send(ctx, probe) })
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

func (r *reconciler) send(ctx context.Context, probe lifecycle.Probe) {
	r.probeSlots <- struct{}{}
	answer := r.probe(ctx, probe.Addr)
	<-r.probeSlots
	select {
	case r.probed <- probeResult{probe, answer}:
	case <-ctx.Done():
	}
}

// stop sends the open claims on to the next leader.
func (r *reconciler) stop() {
	for _, answer := range r.open {
		answer <- lifecycle.Answer{Err: model.ErrNoLeader}
	}
	r.probing.Wait()
}

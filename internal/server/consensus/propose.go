package consensus

import (
	"context"
	"errors"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"
	"github.com/hashicorp/raft"

	"muster/internal/model"
	"muster/internal/state"
)

// A proposal is a command that waits to be put in an entry. One with no command is a
// barrier.
type proposal struct {
	state.Proposal
	done chan state.Result
}

// Propose implements state.Proposer.
func (n *Node) Propose(ctx context.Context, p state.Proposal) (any, error) {
	e := n.leadingEngine()
	if e == nil {
		return nil, model.ErrNoLeader
	}
	if err := n.opts.Store.Snapshot().Admit(p); err != nil {
		return nil, err
	}
	// A leader whose disk hangs never answers, so callers stop waiting when it stands aside.
	stoodAside := e.stoodAsideSignal()
	queued := &proposal{p, make(chan state.Result, 1)}
	select {
	case e.batcher.queue <- queued:
		e.batcher.noteQueued()
	case <-stoodAside:
		return nil, model.ErrNoLeader
	case <-e.ctx.Done():
		return nil, model.ErrNoLeader
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	select {
	case result := <-queued.done:
		return result.Value, result.Err
	case <-stoodAside:
		return nil, model.ErrUncertain.Errorf("%w", errStoodAside)
	case <-e.ctx.Done():
		return nil, classifyError(raft.ErrRaftShutdown)
	case <-ctx.Done():
		return nil, model.ErrUncertain.Errorf("stopped waiting for the write: %w", context.Cause(ctx))
	}
}

// Barrier returns once the state holds every write acknowledged before the call.
// It waits for an entry made after the call began. That entry commits only if
// this server still leads, and is applied after all before it.
func (n *Node) Barrier(ctx context.Context) error {
	_, err := n.Propose(ctx, state.Proposal{})
	if errors.Is(err, model.ErrUncertain) && ctx.Err() == nil {
		return model.ErrNoLeader
	}
	return err
}

// appendProposals batches the queued proposals into one entry, waits until it is applied,
// and repeats. A second entry in flight would halve the batches, which costs more than the
// overlap gains.
func (e *engine) appendProposals() {
	for {
		select {
		case first := <-e.batcher.queue:
			batch, full := e.batcher.collect(first)
			began := time.Now()
			results, err := e.appendCommands(commandsOf(batch))
			entryTime, writers := time.Since(began), len(batch)+len(e.batcher.queue)
			answer(batch, results, err)
			if !full {
				e.batcher.awaitWriters(writers, entryTime)
			}
		case <-e.ctx.Done():
			return
		}
	}
}

// commandsOf leaves out the barriers.
func commandsOf(batch []*proposal) []state.Proposal {
	commands := make([]state.Proposal, 0, len(batch))
	for _, p := range batch {
		if p.Command != "" {
			commands = append(commands, p.Proposal)
		}
	}
	return commands
}

// answer gives each proposal its result, or the error of the whole entry.
func answer(batch []*proposal, results []state.Result, err error) {
	for _, p := range batch {
		result := state.Result{Err: err}
		if err == nil && p.Command != "" {
			result = results[0]
			results = results[1:]
		}
		p.done <- result
	}
}

func (e *engine) appendCommands(commands []state.Proposal) ([]state.Result, error) {
	if len(commands) == 0 {
		return nil, classifyError(e.Barrier(0).Error())
	}
	if extra := len(commands) - 1; extra > 0 { // Raft counts the entry, and dashboards expect each write
		metrics.IncrCounter([]string{"raft", "apply"}, float32(extra))
	}
	now, step := e.clock.read()
	if step.Abs() > state.ClockTolerance {
		if err := appendNow(e, state.StepClock, step); err != nil {
			return nil, model.ErrNoLeader // none of the commands was appended
		}
	}
	data, err := state.EncodeEntry(now, commands...)
	if err != nil {
		return nil, err
	}
	future := e.Apply(data, 0)
	if err := future.Error(); err != nil {
		return nil, classifyError(err)
	}
	return applied(future)
}

// appendMark puts a marked entry in the log and waits until it is applied.
func (e *engine) appendMark(m mark, data []byte) error {
	future := e.ApplyLog(*m.entry(data), 0)
	if err := e.await(future); err != nil {
		return err
	}
	_, err := applied(future)
	return err
}

func applied(future raft.ApplyFuture) ([]state.Result, error) {
	if err, failed := future.Response().(error); failed {
		return nil, model.ErrUncertain.Errorf("%w", err)
	}
	return future.Response().([]state.Result), nil
}

// exclusively runs a change of voters or a restore on the leader, one at a time,
// and settles whatever it leaves open.
func (n *Node) exclusively(ctx context.Context, work func(*engine) error) error {
	e := n.leadingEngine()
	if e == nil {
		return model.ErrNoLeader
	}
	select {
	case e.exclusive <- struct{}{}:
		defer func() { <-e.exclusive }()
	case <-ctx.Done():
		return ctx.Err()
	}
	term := e.CurrentTerm()
	if n.leadingEngine() != e { // after an election during the wait, prepareToLead must run first
		return model.ErrNoLeader
	}
	if err := n.settle(e); err != nil {
		return err
	}
	err := work(e)
	if e.CurrentTerm() == term {
		_ = n.settle(e) // failing that, the next leader does
	}
	return err
}

// settle appends a settle entry if a restore or change of voters is open. The caller holds
// e.exclusive.
func (n *Node) settle(e *engine) error {
	if !n.fsm.unsettled.Load() {
		return nil
	}
	return e.appendMark(markSettle, nil)
}

// settleAbandoned settles a restore or change of voters that is open although nobody holds
// the lock. No snapshot can be taken until then, since it would lose the open change.
func (n *Node) settleAbandoned(e *engine) error {
	select {
	case e.exclusive <- struct{}{}:
		defer func() { <-e.exclusive }()
	default:
		return nil
	}
	if n.leadingEngine() != e {
		return nil
	}
	return n.settle(e)
}

package feed

import (
	"context"
	"fmt"
	"sync"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/mesh/plan/compile"
)

// answerTimeout is how long a plan waits for an answer that it can do without.
const answerTimeout = 3 * time.Second

// A need says what a plan does while a question has no answer.
type need bool

const (
	// required holds the plan back. It is for this datacenter's servers: while they are away,
	// the last plan is better than one with holes.
	required need = true
	// optional holds it back for answerTimeout, so that trouble elsewhere stops nothing else.
	optional need = false
)

// A follower reports each answer to one question, or failure to get one, until ctx ends.
type follower func(ctx context.Context, report func(any, error))

// watches holds the answers that one plan depends on.
type watches struct {
	// ctx is not the request's, whose share of the agent's memory is for one read at a time.
	ctx     context.Context
	close   context.CancelFunc
	changed chan struct{}

	byQuestion map[any]*watch // for the session's goroutine alone
}

type watch struct {
	stop  context.CancelFunc
	began time.Time
	round *round // the last that asked

	mu    sync.Mutex
	value any // nil while there is none
	err   error
}

func newWatches() *watches {
	w := &watches{changed: make(chan struct{}, 1), byQuestion: map[any]*watch{}}
	w.ctx, w.close = context.WithCancel(context.Background())
	return w
}

// A round is one run of the compiler.
type round struct {
	*watches
	// incomplete means that an answer which is worth waiting for was missing.
	incomplete bool
	// mayGiveUp means that such an answer is optional, and outage is why a required one is missing.
	mayGiveUp bool
	outage    error
}

func (w *watches) begin() *round { return &round{watches: w} }

// ask returns the latest answer to a question, which is any comparable value, and starts to
// follow it if that is new. An answer outlasts an outage, but not a refusal.
func (r *round) ask(question any, need need, follow follower) (any, error) {
	w := r.byQuestion[question]
	if w == nil {
		w = r.start(follow)
		r.byQuestion[question] = w
	}
	w.round = r
	w.mu.Lock()
	value, err := w.value, w.err
	w.mu.Unlock()

	switch {
	case value != nil:
		return value, nil
	case isRefusal(err), err != nil && need == optional:
		return nil, err
	case need == optional && time.Since(w.began) >= answerTimeout:
		return nil, fmt.Errorf("there was no answer within %s", answerTimeout)
	}
	r.incomplete, r.mayGiveUp = true, r.mayGiveUp || need == optional
	if err != nil {
		r.outage = err
	}
	return nil, compile.ErrPending
}

func (w *watches) start(follow follower) *watch {
	ctx, stop := context.WithCancel(w.ctx)
	started := &watch{stop: stop, began: time.Now()}
	go follow(ctx, func(value any, err error) {
		if ctx.Err() == nil && started.record(value, err) {
			pace.Nudge(w.changed)
		}
	})
	return started
}

// record stores an answer or a failure, and reports whether a plan could now differ.
func (w *watch) record(value any, err error) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	hadValue, before := w.value != nil, w.err
	w.err = err
	switch {
	case err == nil:
		w.value = value
		return true
	case isRefusal(err):
		w.value = nil
	}
	return w.value == nil && (hadValue || before == nil || before.Error() != err.Error())
}

// dropUnused stops following what a complete round did not ask for.
func (w *watches) dropUnused(last *round) {
	for question, watch := range w.byQuestion {
		if watch.round != last {
			watch.stop()
			delete(w.byQuestion, question)
		}
	}
}

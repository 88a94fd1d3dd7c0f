package rpc

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"

	"muster/internal/lib/pace"
	"muster/internal/lib/telemetry"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/state"
)

// Call runs an operation and returns its reply. Agents make reads through package
// view, which adds blocking and sharing.
//
// It waits out elections and lost servers up to the hold timeout. It then fails
// with model.ErrNoLeader or model.ErrUnreachable if nothing was applied, and with
// model.ErrUncertain if a write may have been.
func Call[Q, R any](ctx context.Context, r *Router, operation op.Typed[Q, R], opts Options, request Q) (R, Meta, error) {
	reply, err := r.Do(ctx, operation.Info(), Request{
		Datacenter: opts.Datacenter, Token: opts.Token, Mode: opts.Mode, PrimaryCAS: opts.PrimaryCAS, Body: request,
	})
	if err != nil {
		var none R
		return none, Meta{}, err
	}
	value, err := op.Decode[R](reply.Body)
	return value, reply.Meta, err
}

// Pauses between attempts: short, since they add to the time without writes
// after a leader dies.
const (
	firstPause = 5 * time.Millisecond
	lastPause  = 100 * time.Millisecond
	// electionTime is how long only those pauses apply. An outage that lasts longer has the
	// whole fleet retrying, and attempts then wait for the agent's slot too.
	electionTime = 2 * time.Second
)

var callsMade = telemetry.NewTally("client", "rpc")

// Do sends a request whose body and reply are untyped. It retries and fails as Call does.
func (r *Router) Do(ctx context.Context, info op.Info, request Request) (Reply, error) {
	callsMade.Inc()
	if r.admit != nil {
		if err := r.admit(); err != nil {
			metrics.IncrCounter([]string{"client", "rpc", "exceeded"}, 1)
			return Reply{}, err
		}
	}
	send := r.sendWithinBudget
	if r.canConfirm(request) {
		send = r.confirmOrSend
	}
	reply, err := send(ctx, info, request)
	// A request with a Contact is not counted, since its sender asks again without one.
	if err != nil && ctx.Err() == nil && request.Contact == nil {
		metrics.IncrCounter([]string{"client", "rpc", "failed"}, 1)
	}
	return reply, err
}

// sendWithRetries sends a request until it is answered, or until the hold timeout has
// passed since its first failure.
//
// A write keeps one ID through all its attempts, and servers remember the outcome of each
// ID. So a write that is sent again after a lost reply is still applied only once.
func (r *Router) sendWithRetries(ctx context.Context, info op.Info, request Request) (Reply, error) {
	request.Op = info.Name
	if request.Datacenter == r.datacenter {
		request.Datacenter = ""
	}
	if !info.ReadOnly {
		request.ID, request.Node = r.writes.open(), r.node
		defer r.writes.finish(request.ID.Seq)
	}
	if request.Resumes && !pace.Sleep(ctx, r.untilResuming()) {
		return Reply{}, model.ErrUnreachable.Errorf("stopped waiting for a server: %w", context.Cause(ctx))
	}
	var firstFailure time.Time
	backoff := pace.Backoff{First: firstPause, Max: lastPause}
	for {
		reply, err := r.attempt(ctx, info, request)
		if Transient(err) && ctx.Err() == nil && request.Datacenter == "" {
			r.setbacks.note(r.RetryRound())
		}
		if request.Resumes && err == nil {
			r.setbacks.noteResumed()
		}
		if !Transient(err) || request.Contact != nil {
			if request.Repeated && errors.Is(err, model.ErrRateLimited) {
				// This attempt was refused before the log, but an earlier one may be in it.
				err = outcomeUnknown(err)
			}
			return reply, err
		}
		if errors.Is(err, model.ErrUncertain) && !info.ReadOnly {
			if !info.Repeatable {
				return Reply{}, err
			}
			request.Repeated = true
		}
		if firstFailure.IsZero() {
			firstFailure = time.Now()
		}
		failing := time.Since(firstFailure)
		retry := failing <= r.holdTimeout && r.pool.ctx.Err() == nil
		if retry {
			retry = pace.Sleep(ctx, backoff.Next())
		}
		switch {
		case retry && request.Resumes:
			retry = pace.Sleep(ctx, r.untilSlot(r.resumeRound()))
		case retry && failing > electionTime:
			// A caller is waiting, so the last attempt comes when the hold timeout ends.
			retry = pace.Sleep(ctx, min(r.untilSlot(r.RetryRound()), r.holdTimeout-time.Since(firstFailure)))
		}
		if !retry {
			if request.Repeated {
				err = outcomeUnknown(err)
			}
			return Reply{}, err
		}
	}
}

func outcomeUnknown(cause error) error {
	return model.ErrUncertain.Errorf("%w; the write may or may not have been applied", cause)
}

// writeIDs numbers an agent's writes. Each ID also names the oldest write that may still
// be sent again, which lets servers forget the outcomes of all earlier ones.
type writeIDs struct {
	caller string

	mu       sync.Mutex
	last     uint64
	oldest   uint64
	finished map[uint64]bool // writes that ended while an older one was still open
}

func newWriteIDs() *writeIDs {
	return &writeIDs{caller: rand.Text()[:16], oldest: 1, finished: map[uint64]bool{}}
}

func (w *writeIDs) open() state.RequestID {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.last++
	return state.RequestID{Caller: w.caller, Seq: w.last, Oldest: w.oldest}
}

func (w *writeIDs) finish(seq uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.finished[seq] = true
	for w.finished[w.oldest] {
		delete(w.finished, w.oldest)
		w.oldest++
	}
}

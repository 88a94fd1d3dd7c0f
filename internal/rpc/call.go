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
		Datacenter: opts.Datacenter, Token: opts.Token, Mode: opts.Mode, Body: request,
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
)

var callsMade = telemetry.NewTally("client", "rpc")

// Do is Call without the types.
func (r *Router) Do(ctx context.Context, info op.Info, request Request) (Reply, error) {
	callsMade.Inc()
	if r.admit != nil {
		if err := r.admit(); err != nil {
			metrics.IncrCounter([]string{"client", "rpc", "exceeded"}, 1)
			return Reply{}, err
		}
	}
	reply, err := r.inTurn(ctx, info, request)
	if err != nil && ctx.Err() == nil && request.Contact == nil { // its sender asks again without one
		metrics.IncrCounter([]string{"client", "rpc", "failed"}, 1)
	}
	return reply, err
}

// persist sends a request until it is answered or the hold timeout is over.
func (r *Router) persist(ctx context.Context, info op.Info, request Request) (Reply, error) {
	request.Op = info.Name
	if request.Datacenter == r.datacenter {
		request.Datacenter = ""
	}
	if !info.ReadOnly {
		request.ID = r.writes.open()
		defer r.writes.settle(request.ID.Seq)
	}
	var giveUp time.Time
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		reply, err := r.attempt(ctx, info, request)
		if !Transient(err) || request.Contact != nil {
			return reply, doubt(request, err)
		}
		if errors.Is(err, model.ErrUncertain) && !info.ReadOnly {
			if !info.Repeatable {
				return Reply{}, err
			}
			request.Repeated = true
		}
		if giveUp.IsZero() {
			giveUp = time.Now().Add(r.holdTimeout)
		}
		if time.Now().After(giveUp) || r.pool.ctx.Err() != nil || !pace.Sleep(ctx, pause) {
			if request.Repeated {
				err = model.ErrUncertain.Errorf("%w; the write may or may not have been applied", err)
			}
			return Reply{}, err
		}
	}
}

// doubt keeps a refusal that came before the log, such as a rate limit, from
// hiding that an earlier attempt may have been applied.
func doubt(request Request, err error) error {
	if request.Repeated && errors.Is(err, model.ErrRateLimited) {
		return model.ErrUncertain.Errorf("%w; the write may or may not have been applied", err)
	}
	return err
}

// A ledger numbers an agent's writes, and knows the oldest that is still open.
type ledger struct {
	caller string

	mu      sync.Mutex
	last    uint64
	oldest  uint64
	settled map[uint64]bool // from oldest on
}

func newLedger() *ledger {
	return &ledger{caller: rand.Text()[:16], oldest: 1, settled: map[uint64]bool{}}
}

func (l *ledger) open() state.RequestID {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.last++
	return state.RequestID{Caller: l.caller, Seq: l.last, Oldest: l.oldest}
}

func (l *ledger) settle(seq uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.settled[seq] = true
	for l.settled[l.oldest] {
		delete(l.settled, l.oldest)
		l.oldest++
	}
}

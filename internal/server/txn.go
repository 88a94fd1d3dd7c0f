package server

import (
	"cmp"
	"context"

	"golang.org/x/sync/semaphore"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/state"
)

// lightTxnBytes is what a transaction may read without waiting its turn.
const lightTxnBytes = 32 << 10

// ServeTxns serves transactions.
func (s *Server) ServeTxns() {
	// Transactions that read much take turns, so that one log entry never holds many of them.
	reading := semaphore.NewWeighted(state.MaxTxnResultBytes)
	Handle(s, op.WriteTxn, func(ctx context.Context, call *Call, ops []model.TxnOp) (model.TxnOutcome, error) {
		// What a first attempt deleted could make a second one fail its checks.
		if earlier, done := call.State.Outcome(call.ID); done && call.Repeated {
			outcome, err := op.Decode[model.TxnOutcome](earlier.Value)
			return outcome, cmp.Or(err, earlier.Err)
		}
		if refused := op.VetTxn(call.Rights, call.State, ops); refused != nil {
			return model.TxnOutcome{Errors: refused}, nil
		}
		size, err := call.State.TxnReadSize(ops)
		if err != nil {
			return model.TxnOutcome{}, err
		}
		if size > lightTxnBytes {
			if err := reading.Acquire(ctx, int64(size)); err != nil {
				return model.TxnOutcome{}, err
			}
			defer reading.Release(int64(size))
		}
		return state.Transact.Submit(ctx, call, ops)
	})
	Handle(s, op.ReadTxn, func(_ context.Context, call *Call, ops []model.TxnOp) (model.TxnOutcome, error) {
		if refused := op.VetTxn(call.Rights, call.State, ops); refused != nil {
			return model.TxnOutcome{Errors: refused}, nil
		}
		return call.State.ReadTxn(ops)
	})
}

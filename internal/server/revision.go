package server

import (
	"context"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/state"
)

// ServeRevisions serves the history of keys, records and health, and what undoes a change.
func (s *Server) ServeRevisions() {
	Handle(s, op.ListVersions, func(_ context.Context, call *Call, q op.VersionsRequest) ([]model.Version, error) {
		return op.Versions(call.State, call.Rights, q)
	})
	Handle(s, op.RollBack, func(ctx context.Context, call *Call, q op.RollbackRequest) (model.Rollback, error) {
		return op.ApplyRollback(ctx, call, call.State, call.Rights, q)
	})
	Handle(s, op.PlanUndelete, func(_ context.Context, call *Call, u state.KVUndelete) (model.Undelete, error) {
		return call.State.PlanUndelete(u)
	})
	Handle(s, op.ListHealthHistory, func(_ context.Context, call *Call, q op.HealthHistoryRequest) ([]model.HealthPeriod, error) {
		return op.HealthHistory(call.State, call.Rights, q), nil
	})
	Handle(s, op.GetRetention, func(_ context.Context, call *Call, _ op.None) (op.RetentionStatus, error) {
		return op.RetentionStatus{Retention: call.State.Retention(), Size: call.State.RetainedSize()}, nil
	})
}

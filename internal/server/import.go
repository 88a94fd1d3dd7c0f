package server

import (
	"context"
	"time"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/state"
)

// ServeImports adds the actions that tell an importer what it may write. They have no
// topic to be reads of, since any write may claim a record.
func (s *Server) ServeImports() {
	Handle(s, op.ImportStatuses, func(_ context.Context, call *Call, kind model.ImportKind) (map[string]model.ImportStatus, error) {
		return call.State.ImportStatuses(kind), nil
	})
	Handle(s, op.ImportChanges, func(_ context.Context, call *Call, q model.ImportChangesRequest) (model.ImportChanges, error) {
		return call.State.ImportChanges(q), nil
	})
	Handle(s, op.ReportMirror, func(ctx context.Context, call *Call, report model.MirrorReport) (model.MirrorLock, error) {
		return state.ReportMirror.Submit(ctx, call, report)
	})
	Handle(s, op.MigrationStatus, func(_ context.Context, call *Call, _ op.None) (model.MigrationStatus, error) {
		return call.State.MigrationStatus(time.Now()), nil
	})
}

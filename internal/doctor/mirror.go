package doctor

import (
	"context"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
)

// migration asks any server. It finds none if no server answers, which is a finding of its own.
func (d *Doctor) migration(ctx context.Context, token string) model.MigrationStatus {
	status, _, _ := rpc.Call(ctx, d.Router, op.MigrationStatus, rpc.Options{Token: token, Mode: rpc.Stale}, op.None{})
	return status
}

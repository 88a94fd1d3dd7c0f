package doctor

import (
	"context"

	"muster/internal/doctor/diagnose"
	"muster/internal/op"
	"muster/internal/rpc"
)

// deniedUpstreams asks any server. It finds none if no server answers, which is a finding of its
// own, or if the servers are too old to have a mesh.
func (d *Doctor) deniedUpstreams(ctx context.Context, token string) []diagnose.DeniedUpstream {
	denied, _, _ := rpc.Call(ctx, d.Router, op.DeniedUpstreams, rpc.Options{Token: token, Mode: rpc.Stale}, op.None{})
	return denied
}

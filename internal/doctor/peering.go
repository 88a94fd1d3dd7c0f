package doctor

import (
	"context"
	"time"

	"muster/internal/doctor/diagnose"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
)

// failingPeerings asks any server. It finds none without peering:read, or if the servers are too old to peer.
func (d *Doctor) failingPeerings(ctx context.Context, token string) []diagnose.FailingPeering {
	details, _, _ := rpc.Call(ctx, d.Router, op.ReadPeerings, rpc.Options{Token: token, Mode: rpc.Stale}, "")
	return FailingPeerings(details)
}

// FailingPeerings picks those that are failing or terminated.
func FailingPeerings(details []op.PeeringDetail) (failing []diagnose.FailingPeering) {
	for _, detail := range details {
		if p := detail.Peering; p.State == model.PeeringFailing || p.State == model.PeeringTerminated {
			failing = append(failing, diagnose.FailingPeering{Peering: p, Imported: len(detail.Imported), Silent: time.Since(p.Heard)})
		}
	}
	return failing
}

package doctor

import (
	"context"
	"slices"

	"muster/internal/doctor/diagnose"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
)

// probeAuthMethods asks the leader, since it checks every login. It returns nothing if there is
// no leader, if ACLs are off, or if the token is refused.
func (d *Doctor) probeAuthMethods(ctx context.Context, token string, agents []diagnose.Agent) []model.AuthMethodFault {
	if !slices.ContainsFunc(agents, func(a diagnose.Agent) bool { return a.Raft != nil && a.Raft.State == "Leader" }) {
		return nil
	}
	faults, _, _ := rpc.Call(ctx, d.Router, op.ProbeAuthMethods, rpc.Options{Token: token}, op.None{})
	return faults
}

package httpapi

import (
	"errors"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
)

var _ = register(route{"PUT /v1/operator/raft/recover", byServers, recoverQuorum})

// recoverQuorum chooses which server to ask. The router could choose a replacement server, which
// has neither the log nor the tokens.
func recoverQuorum(r *request) (any, error) {
	var req model.RecoveryRequest
	if err := r.decode(&req); err != nil {
		return nil, err
	}
	if self := r.api.LAN.Self(); r.datacenter() != r.api.Datacenter || self.Server != nil && self.ClusterID != "" {
		return ask(r, op.Recover, req)
	}
	err := errors.New("gossip knows of none")
	for _, m := range r.api.LAN.Members() {
		if m.Server == nil || m.ClusterID == "" || m.Status != model.MemberAlive {
			continue
		}
		var reply rpc.Reply
		reply, err = r.api.Router.Forward(r.Context(), m.RPCAddr().String(), rpc.Request{Op: op.Recover.Name, Token: r.token(), Body: req})
		if err == nil {
			return op.Decode[model.RecoveryPlan](reply.Body)
		}
		if !errors.Is(err, model.ErrUnreachable) && (!errors.Is(err, model.ErrUncertain) || !req.DryRun) {
			return nil, err
		}
	}
	return nil, model.ErrFailed.Errorf("no server that has the cluster's data is in reach (%w): run the command on one", err)
}

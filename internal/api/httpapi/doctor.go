package httpapi

import (
	"context"
	"time"

	"muster/internal/doctor"
	"muster/internal/model"
	"muster/internal/op"
)

// tokenTimeout bounds the token check, so that the doctor still answers when the servers are down.
const tokenTimeout = 2 * time.Second

// The handler resolves the token itself, so that it can stop waiting.
var _ = register(route{"GET /v1/operator/doctor", byServers, getDiagnosis})

// getDiagnosis answers 200 whatever it finds: the report says how bad that is.
func getDiagnosis(r *request) (any, error) {
	if r.datacenter() != r.api.Datacenter {
		return call(r, op.Diagnose, op.None{})
	}
	ctx, cancel := context.WithTimeout(r.Context(), doctor.Timeout)
	defer cancel()
	resolving, stop := context.WithTimeout(ctx, tokenTimeout)
	defer stop()
	rights, err := r.api.Rights(resolving, r.token())
	if err != nil && resolving.Err() != nil {
		return nil, model.ErrDenied.Errorf("Permission denied: no server can check the token now. Use this agent's acl.tokens.agent_recovery, which needs none")
	}
	if err != nil {
		return nil, err
	}
	if err := op.MayExamine(rights, r.api.NodeName); err != nil {
		return nil, err
	}
	return r.api.Doctor.Examine(ctx, r.token()), nil
}

package server

import (
	"context"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
)

// SetPrimary tells a secondary datacenter's server where to pass the requests that belong
// to the primary. Call it before the first request.
func (s *Server) SetPrimary(datacenter string) { s.primary = datacenter }

// routeToPrimary passes a request to the primary datacenter, or refuses it, if the
// operation says that this one must not serve it.
func (s *Server) routeToPrimary(ctx context.Context, operation op.Operation, request rpc.Request, body any) (reply rpc.Reply, routed bool, err error) {
	if s.primary == "" {
		return reply, false, nil
	}
	here := s.secondary(request.Token)
	switch forPrimary, err := operation.ForPrimary(here, body); {
	case err != nil:
		return reply, true, err
	case !forPrimary:
		return reply, false, nil
	case request.ToPrimary:
		return reply, true, model.ErrFailed.Errorf("the datacenters disagree on primary_datacenter: %q takes it to be %q", here.Datacenter, s.primary)
	}
	request.Datacenter, request.ToPrimary, request.ToLeader = s.primary, true, false
	if question, explains := body.(op.ExplainTokenRequest); explains {
		anonymous, err := s.Rights(here.State, "")
		if err != nil {
			return reply, true, err
		}
		question.Defaults = new(anonymous.Defaults())
		request.Body = question
	}
	if request, err = s.withPrimaryCAS(ctx, s.withoutLocalToken(request), body); err != nil {
		return reply, true, err
	}
	reply, err = s.Router.ForwardRemote(ctx, request)
	return reply, true, err
}

// secondary describes this datacenter to an operation that is called with a token.
func (s *Server) secondary(token string) op.Secondary {
	return op.Secondary{
		Datacenter: s.Router.Datacenter(), State: s.Store.Snapshot(), Token: token,
		ACLs: s.acls.enabled, CopiesTokens: s.acls.TokenReplication,
	}
}

// withoutLocalToken keeps a local token's secret from leaving its datacenter. As in
// Consul, its bearer is anonymous elsewhere.
func (s *Server) withoutLocalToken(request rpc.Request) rpc.Request {
	if token := s.Store.Snapshot().TokenBySecret(request.Token); token != nil && token.Local {
		request.Token = ""
	}
	return request
}

package server

import (
	"context"
	"errors"
	"time"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/state"
)

// isDiagnostic reports whether an operation is served even while the log refuses to serve.
func isDiagnostic(name string) bool {
	operation := op.Lookup(name)
	return operation != nil && operation.Info().Diagnostic
}

// refuse handles a request while this server must serve nothing. Other agents are told to
// try another server. Its own agent knows no other, so that request goes to the leader.
func (s *Server) refuse(ctx context.Context, request rpc.Request, reason error) (rpc.Reply, error) {
	if request.From != "" {
		return rpc.Reply{}, model.ErrUnreachable.Errorf("%s", reason.Error())
	}
	_, known := s.Log.Leader()
	if operation := op.Lookup(request.Op); !known || operation == nil || operation.Info().AnyServer {
		return rpc.Reply{}, reason
	}
	return s.forwardToLeader(ctx, request)
}

// mustForward reports whether a follower must leave a request to the leader.
func (s *Server) mustForward(info op.Info, mode rpc.Mode, snapshot *state.Snapshot) bool {
	if info.AnyServer {
		return false
	}
	// A server that has applied nothing yet would answer that nothing exists.
	empty := snapshot.LastIndex() == 1
	return rpc.NeedsLeader(info, mode) || empty || s.Log.Behind()
}

// awaitFreshness returns once the state is as fresh as a read's mode promises.
func (s *Server) awaitFreshness(ctx context.Context, info op.Info, mode rpc.Mode) error {
	switch {
	case info.AnyServer:
		return nil
	case info.ReadOnly && mode == rpc.Stale && !s.Log.Behind():
		return nil
	case info.ReadOnly && mode == rpc.Consistent:
		return s.Log.Barrier(ctx)
	}
	// A write needs this too: it is authorised, and may be refused, by what the state holds.
	return s.Log.ConfirmLead(ctx)
}

// authorizeCall authorises a write or an action. A server that is behind still
// serves the actions that need no leader, but the tokens in its state may have been
// revoked. So another server checks the token.
func (s *Server) authorizeCall(ctx context.Context, operation op.Operation, call *Call, body any) (*acl.Rights, error) {
	if info := operation.Info(); !info.AnyServer || info.Public != "" || !s.Log.Behind() {
		return s.authorize(operation, call.State, call.Token, body)
	}
	rights, err := s.rightsWhileBehind(ctx, call)
	if err != nil {
		return nil, err
	}
	return rights, operation.Authorize(rights, call.State, body)
}

// tokenCheckTimeout is short, so that doctor still hears why its token was refused.
const tokenCheckTimeout = time.Second

// rightsWhileBehind asks the leader or, if there is none, any server that is not behind.
func (s *Server) rightsWhileBehind(ctx context.Context, call *Call) (*acl.Rights, error) {
	if _, known := s.Log.Leader(); known {
		return s.LeadersRights(ctx, call.Token)
	}
	own, err := s.Rights(call.State, call.Token)
	if err == nil && (own == acl.Unrestricted || own.IsRecovery()) {
		return own, nil // neither comes from the state
	}
	anonymous, err := s.Rights(call.State, "") // for this server's defaults
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, tokenCheckTimeout)
	defer cancel()
	reply, err := s.Router.AskAll(ctx, rpc.Request{Op: op.ResolveToken.Name, Token: call.Token, Mode: rpc.Stale, Body: op.None{}})
	if errors.Is(err, model.ErrDenied) {
		return nil, err
	}
	if err != nil {
		return nil, model.ErrDenied.Errorf("Permission denied: this server's state is too old to check the token, "+
			"and no other could (%s): use this server's agent_recovery token", err.Error())
	}
	grant, err := op.Decode[*acl.Grant](reply.Body)
	if err != nil {
		return nil, err
	}
	if grant == nil { // that server has ACLs off
		grant = &acl.Grant{}
	}
	return grant.In(s.Router.Datacenter(), anonymous.Defaults()), nil
}

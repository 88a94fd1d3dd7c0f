package server

import (
	"context"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/state"
)

// explainsServer reports whether an operation is one that an operator needs to find out
// why a server stands aside.
func explainsServer(operation string) bool {
	switch operation {
	case op.StatusLeader.Name, op.StatusPeers.Name, op.ExamineServer.Name, op.Diagnose.Name:
		return true
	}
	return false
}

// refuse answers for a server that stands aside. Other agents are sent to another server.
// Its own agent has no other, so the leader serves it.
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

// passesOn reports whether a follower must leave a request to the leader.
func (s *Server) passesOn(info op.Info, mode rpc.Mode, snapshot *state.Snapshot) bool {
	if info.AnyServer {
		return false
	}
	// A server that has applied nothing yet has nothing to be stale about.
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

// authorizeCall is authorize for a write or an action. A server that is behind still
// serves the actions that need no leader, but its own tokens may have been revoked.
// Only when there is no leader to ask does it go by them, so that it can be rescued.
func (s *Server) authorizeCall(ctx context.Context, operation op.Operation, call *Call, body any) (*acl.Rights, error) {
	info := operation.Info()
	if info.AnyServer && info.Public == "" && s.Log.Behind() {
		if _, known := s.Log.Leader(); known {
			rights, err := s.LeadersRights(ctx, call.Token)
			if err != nil {
				return nil, err
			}
			return rights, operation.Authorize(rights, call.State, body)
		}
	}
	return s.authorize(operation, call.State, call.Token, body)
}

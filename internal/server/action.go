package server

import (
	"context"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/security/limit"
	"muster/internal/state"
)

// Call is an authorised request that this server is to serve.
type Call struct {
	rpc.Request
	Rights *acl.Rights
	State  *state.Snapshot // as of authorisation

	storedRights *acl.Rights // of a stored token that the handler used too, if any

	log      Log
	proposed bool
}

// Propose implements state.Proposer. A call's first proposal carries the
// request's ID, so it is applied once even if the request is sent again.
func (c *Call) Propose(ctx context.Context, proposal state.Proposal) (any, error) {
	share, err := limit.AwaitLog(ctx, len(proposal.Arg))
	if err != nil {
		return nil, err
	}
	defer share.Release()
	if !c.proposed {
		proposal.ID, c.proposed = c.ID, true
	}
	if c.State.Level() >= 2 {
		proposal.Author = model.Author{AccessorID: c.Rights.Accessor(), Node: c.Node[:min(len(c.Node), maxAuthorName)]}
	}
	return c.log.Propose(ctx, proposal)
}

// maxAuthorName bounds what a caller can add to the log by the name that it gives.
const maxAuthorName = 255

// actionMeta returns the version of the state and of the rights that the reply was made from.
func (c *Call) actionMeta() rpc.Meta {
	index := c.State.LastIndex()
	meta := rpc.Meta{Version: rpc.Version{Rights: c.Rights.Digest(), Index: index, AsOf: index}, Expires: c.Rights.Expires()}
	if stored := c.storedRights; stored != nil {
		meta.Version.Rights = 31*meta.Version.Rights + stored.Digest()
		if expires := stored.Expires(); !expires.IsZero() && (meta.Expires.IsZero() || expires.Before(meta.Expires)) {
			meta.Expires = expires
		}
	}
	return meta
}

type actionFunc func(ctx context.Context, call *Call, request any) (rpc.Reply, error)

// Handle gives an action its handler. Call it before the first request.
func Handle[Q, R any](s *Server, action *op.Action[Q, R], handler func(context.Context, *Call, Q) (R, error)) {
	s.actions[action.Name] = func(ctx context.Context, call *Call, request any) (reply rpc.Reply, _ error) {
		result, err := handler(ctx, call, request.(Q))
		if err != nil {
			return reply, err
		}
		reply.Meta = call.actionMeta()
		if action.Filter != nil && call.Rights != acl.Unrestricted {
			result, reply.Filtered = action.Filter(call.Rights, result)
		}
		reply.Body = result
		return reply, nil
	}
}

func (s *Server) act(ctx context.Context, call *Call, body any) (rpc.Reply, error) {
	handler := s.actions[call.Op]
	if handler == nil {
		return rpc.Reply{}, model.ErrUnsupported.Errorf("operation %q is not supported by this server's configuration", call.Op)
	}
	return handler(ctx, call, body)
}

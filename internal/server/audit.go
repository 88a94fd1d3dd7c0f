package server

import (
	"errors"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/security/audit"
	"muster/internal/state"
)

// auditedAccessor names the token of a request that auditReply may record. Call it before
// the request runs, which may delete its own token.
func (s *Server) auditedAccessor(request rpc.Request, before *state.Snapshot) string {
	if s.Audit == nil || request.From == "" {
		return ""
	}
	rights, err := s.Rights(before, request.Token)
	if err != nil {
		return ""
	}
	return rights.Accessor()
}

// auditReply records another agent's write or denial, so that speaking RPC is no way
// round the audit log. This agent's own requests are recorded by its HTTP API.
func (s *Server) auditReply(info op.Info, request rpc.Request, accessor string, reply rpc.Reply, err error) {
	if s.Audit == nil || request.From == "" {
		return
	}
	denied := errors.Is(err, model.ErrDenied)
	write := !info.ReadOnly && !info.NoAudit
	if !write && !denied {
		return
	}
	event := audit.Event{
		Type:     audit.RPC,
		Request:  audit.Request{Operation: info.Name, RemoteAddr: request.From},
		Response: audit.Response{Status: "ok"},
	}
	event.Auth.AccessorID = accessor
	switch outcome, _ := reply.Body.(model.TxnOutcome); {
	case err != nil:
		event.Response.Status = string(model.KindOf(err))
	case len(outcome.Errors) > 0:
		event.Response.Status = "rolled back"
	}
	if denied {
		event.Response.Error = audit.Clip(err.Error())
	}
	if write {
		body, _ := op.Lookup(info.Name).Decode(request.Body) // a malformed one names nothing
		event.Request.Writes = audit.WritesOf(body, event.Response.Status == "ok")
	}
	s.Audit.Record(event)
}

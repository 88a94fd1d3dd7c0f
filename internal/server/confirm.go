package server

import (
	"context"
	"slices"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/state"
)

// confirmReads says which of an agent's results are current. Many callers wait for the
// reply, so it runs no query and leaves unconfirmed whatever could take long. It reports
// no read's error either: the agent then sends that read, which is refused and audited as usual.
func (s *Server) confirmReads(_ context.Context, call *Call, reads []op.HeldRead) ([]op.Confirmation, error) {
	if len(reads) > op.MaxHeldReads {
		return nil, model.ErrTooLarge.Errorf("cannot confirm %d reads at once: the limit is %d", len(reads), op.MaxHeldReads)
	}
	confirmations := make([]op.Confirmation, len(reads))
	for i, held := range reads {
		query, isRead := op.Lookup(held.Op).(op.AnyRead)
		if !isRead {
			continue
		}
		// The call itself has been counted for the first.
		if i == 0 || s.countRead(query) {
			confirmations[i] = s.confirm(call.State, query, held)
		}
	}
	return confirmations, nil
}

// countRead counts a read in the metrics and the rate limit, and reports whether it is admitted.
func (s *Server) countRead(query op.AnyRead) bool {
	requestsServed.Inc()
	queriesServed.Inc()
	return s.Admit == nil || s.Admit(query.Info()) == nil
}

func (s *Server) confirm(snapshot *state.Snapshot, query op.AnyRead, held op.HeldRead) (none op.Confirmation) {
	body, err := query.Decode(held.Request)
	if err != nil || s.needsPrimary(query, held.Token, body) {
		return none
	}
	rights, err := s.authorize(query, snapshot, held.Token, body)
	if err != nil {
		return none
	}
	topics := query.TopicsOf(snapshot, body)
	if slices.ContainsFunc(topics, snapshot.Wide) {
		return none
	}
	now := s.version(snapshot, rights, topics)
	if now.History != held.History || now.Rights != held.Rights || now.Index != held.Index {
		return none
	}
	return op.Confirmation{Unchanged: true, Expires: rights.Expires()}
}

// needsPrimary reports whether a read, or the check of its token, may go to the primary datacenter.
func (s *Server) needsPrimary(query op.AnyRead, token string, body any) bool {
	if s.primary == "" {
		return false
	}
	forPrimary, err := query.ForPrimary(s.secondary(token), body)
	return forPrimary || err != nil || s.borrowed(token)
}

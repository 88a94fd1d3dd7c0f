package server

import (
	"context"
	"time"

	"github.com/google/uuid"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/state"
)

// SessionClock is the leader's record of when sessions expire.
type SessionClock interface {
	// Renew restarts a session's TTL, and reports false if it is too late.
	Renew(*model.Session) bool
}

// ServeSessions serves the creation and renewal of sessions.
func (s *Server) ServeSessions(clock SessionClock, minTTL time.Duration) {
	Handle(s, op.CreateSession, func(ctx context.Context, call *Call, request op.SessionRequest) (string, error) {
		session := request.Session
		if err := session.Validate(minTTL); err != nil {
			return "", err
		}
		// Tied to the holder's health, the session would outlive the machine that made it.
		if holder := call.State.NodeByName(session.Node); holder != nil && request.NodeID != "" && holder.ID != request.NodeID {
			return "", model.ErrFailed.Errorf("Missing node registration: this agent is waiting for the name %q, which another node holds", session.Node)
		}
		session.ID = uuid.NewString()
		session.LockDelay = min(session.LockDelay, model.MaxLockDelay)
		return state.CreateSession.Submit(ctx, call, session)
	})
	Handle(s, op.RenewSession, func(ctx context.Context, _ *Call, id string) (*model.Session, error) {
		// A server that has lost the lead must not renew: the new leader would not know of it.
		if err := s.Log.Barrier(ctx); err != nil {
			return nil, err
		}
		if session := s.Store.Snapshot().Session(id); session != nil && clock.Renew(session) {
			return session, nil
		}
		return nil, nil
	})
}

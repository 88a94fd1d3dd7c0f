package op

import (
	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// GetSession reads the session with an ID, as a list of one or none.
var GetSession = read(Read[string, []*model.Session]{
	Name:  "Session.Get",
	Topic: state.SessionTopic,
	Run: func(s *state.Snapshot, id string) ([]*model.Session, error) {
		if session := s.Session(id); session != nil {
			return []*model.Session{session}, nil
		}
		return nil, nil
	},
	Filter: visibleSessions,
})

// ListSessions reads every session.
var ListSessions = read(Read[None, []*model.Session]{
	Name:   "Session.List",
	Topic:  func(None) state.Topic { return state.SessionsTopic() },
	Run:    func(s *state.Snapshot, _ None) ([]*model.Session, error) { return s.Sessions(), nil },
	Filter: visibleSessions,
})

// NodeSessions reads the sessions of the named node.
var NodeSessions = read(Read[string, []*model.Session]{
	Name:   "Session.Node",
	Topic:  state.NodeSessionsTopic,
	Run:    func(s *state.Snapshot, name string) ([]*model.Session, error) { return s.NodeSessions(name), nil },
	Filter: visibleSessions,
})

// SessionRequest asks for a new session.
type SessionRequest struct {
	model.Session
	// NodeID is set by an agent that means its own node, whose name may still be
	// another agent's.
	NodeID string `cbor:",omitzero"`
}

// CreateSession replies with the ID that the leader chose for a new session.
var CreateSession = action(Action[SessionRequest, string]{
	Name:       "Session.Create",
	Repeatable: true,
	Allow: func(rights *acl.Rights, s *state.Snapshot, session SessionRequest) error {
		if node := s.NodeByName(session.Node); node != nil {
			session.Node = node.Name // rules tell case apart, and the catalog does not
		}
		return rights.Require(acl.Session, session.Node, acl.Write)
	},
	Timer: []string{"session", "apply"},
})

// RenewSession restarts the TTL of the session with an ID. The reply is nil if it has ended.
var RenewSession = action(Action[string, *model.Session]{
	Name:       "Session.Renew",
	Repeatable: true,
	Allow:      allowSessionWrite,
	Timer:      []string{"session", "renew"},
})

// DestroySession ends the session with an ID, if it is there.
var DestroySession = write(Write[string, None]{
	Name:    "Session.Destroy",
	Allow:   allowSessionWrite,
	Command: state.DestroySession,
	Timer:   []string{"session", "apply"},
})

func allowSessionWrite(rights *acl.Rights, s *state.Snapshot, id string) error {
	if session := s.Session(id); session != nil {
		return rights.Require(acl.Session, session.Node, acl.Write)
	}
	return nil
}

func visibleSessions(rights *acl.Rights, sessions []*model.Session) ([]*model.Session, bool) {
	return visible(sessions, func(s *model.Session) bool { return rights.Allows(acl.Session, s.Node, acl.Read) })
}

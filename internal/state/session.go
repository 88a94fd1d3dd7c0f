package state

import (
	"encoding/binary"
	"iter"

	"muster/internal/model"
)

// All but the first table map their keys to a session's ID.
var (
	sessions      = newTable[*model.Session]("sessions")
	nodeSessions  = newTable[string]("sessions.nodes")  // by node key and session ID
	checkSessions = newTable[string]("sessions.checks") // by node key, check ID and session ID
	timedSessions = newTable[string]("sessions.timed")  // those with a TTL, by CreateIndex
)

// SessionsTopic is the topic of the list of sessions.
func SessionsTopic() Topic { return Topic{"sessions", ""} }

// SessionTopic is the topic of one session.
func SessionTopic(id string) Topic { return Topic{"session", id} }

// NodeSessionsTopic is the topic of the sessions of the node with a name.
func NodeSessionsTopic(name string) Topic { return Topic{"sessions.node", fold(name)} }

// Session returns the session with an ID, or nil.
func (s *Snapshot) Session(id string) *model.Session { return sessions.get(s, id) }

// Sessions returns every session, by ID.
func (s *Snapshot) Sessions() []*model.Session { return sessions.values(s, "") }

// NodeSessions returns the sessions of the node with a name, by ID.
func (s *Snapshot) NodeSessions(name string) []*model.Session {
	var list []*model.Session
	for _, id := range nodeSessions.scan(s, join(nodeNames.get(s, fold(name)), "")) {
		list = append(list, s.Session(id))
	}
	return list
}

// TimedSessions yields the sessions with a TTL that were created after an index.
func (s *Snapshot) TimedSessions(after uint64) iter.Seq[*model.Session] {
	return func(yield func(*model.Session) bool) {
		for _, id := range timedSessions.scanFrom(s, "", indexKey(after+1)) {
			if !yield(s.Session(id)) {
				return
			}
		}
	}
}

// CountTimedSessions returns the number of sessions with a TTL.
func (s *Snapshot) CountTimedSessions() int { return timedSessions.len(s) }

func indexKey(index uint64) string { return string(binary.BigEndian.AppendUint64(nil, index)) }

// CreateSession stores a valid session and returns its ID. Its node must be in
// the catalog, with each of its checks there and not critical. The refusals are
// ErrFailed, as clients retry a 500 while their node is still joining.
var CreateSession = command("session.create", func(tx *Mutation, session model.Session) (string, error) {
	node := tx.NodeByName(session.Node)
	if node == nil {
		return "", model.ErrFailed.Errorf("%s", missingNode(session.Node))
	}
	if tx.Session(session.ID) != nil {
		return "", model.ErrConflict.Errorf("session %q exists already", session.ID)
	}
	for _, id := range session.CheckIDs() {
		check := tx.Check(node.Key(), id)
		if check == nil {
			return "", model.ErrFailed.Errorf("Missing check '%s' registration on node %q", id, node.Name)
		}
		if check.Status == model.Critical && !tx.followsSession(check, &session) {
			return "", model.ErrFailed.Errorf("Check '%s' is in critical state", id)
		}
		checkSessions.put(tx, join(node.Key(), id, session.ID), session.ID)
	}
	session.Node, session.Indexes = node.Name, model.Indexes{}
	tx.putSession(session)
	nodeSessions.put(tx, join(node.Key(), session.ID), session.ID)
	if session.Lifetime() > 0 {
		timedSessions.put(tx, indexKey(tx.index()), session.ID)
	}
	tx.updateSessionChecks(node.Key(), &session)
	return session.ID, nil
})

// DestroySession ends the session with an ID, if it is there.
var DestroySession = command("session.destroy", func(tx *Mutation, id string) (struct{}, error) {
	tx.endSession(id)
	return struct{}{}, nil
})

// ExpireSessions ends the sessions whose TTLs ran out.
var ExpireSessions = command("session.expire", func(tx *Mutation, ids []string) (struct{}, error) {
	for _, id := range ids {
		tx.endSession(id)
	}
	return struct{}{}, nil
})

func (tx *Mutation) putSession(session model.Session) {
	session.Indexes = tx.stamp(session.Indexes)
	sessions.put(tx, session.ID, &session)
	tx.touch(SessionsTopic())
	tx.touch(SessionTopic(session.ID))
	tx.touch(NodeSessionsTopic(session.Node))
}

// renameSessions follows a node's rename.
func (tx *Mutation) renameSessions(node *model.Node) {
	for _, old := range tx.NodeSessions(node.Name) {
		session := *old
		session.Node = node.Name
		tx.putSession(session)
	}
}

func (tx *Mutation) endSessionsOfCheck(nodeKey, checkID string) {
	for _, id := range checkSessions.values(tx.Snapshot, join(nodeKey, checkID, "")) {
		tx.endSession(id)
	}
}

// endSession is the one way in which a session ends.
func (tx *Mutation) endSession(id string) {
	session := tx.Session(id)
	if session == nil {
		return
	}
	tx.forfeitLocks(session)
	tx.deleteQueriesOfSession(id)
	nodeKey := tx.NodeByName(session.Node).Key()
	for _, checkID := range session.CheckIDs() {
		checkSessions.delete(tx, join(nodeKey, checkID, id))
	}
	nodeSessions.delete(tx, join(nodeKey, id))
	timedSessions.delete(tx, indexKey(session.CreateIndex))
	sessions.delete(tx, id)
	tx.touch(SessionsTopic())
	tx.touch(NodeSessionsTopic(session.Node))
	tx.retire(SessionTopic(id))
	tx.updateSessionChecks(nodeKey, session)
}

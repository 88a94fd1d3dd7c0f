package state

import "muster/internal/model"

// A check of the type "session" follows the sessions that depend on it and have the
// name in its definition: it passes while one lives. consul-esm uses it in place of an agent.

func (tx *Mutation) followsSession(check *model.Check, session *model.Session) bool {
	return tx.Level() >= 2 && check != nil && check.Type == "session" &&
		check.Definition != nil && check.Definition.SessionName != "" && check.Definition.SessionName == session.Name
}

// updateSessionChecks follows the start or end of a session.
func (tx *Mutation) updateSessionChecks(nodeKey string, session *model.Session) {
	for _, id := range session.CheckIDs() {
		old := tx.Check(nodeKey, id)
		if !tx.followsSession(old, session) {
			continue
		}
		check := *old
		check.Status, check.Output = model.Critical, "The session has ended"
		for _, other := range checkSessions.scan(tx.Snapshot, join(nodeKey, id, "")) {
			if tx.followsSession(old, tx.Session(other)) {
				check.Status, check.Output = model.Passing, "The session is alive"
				break
			}
		}
		if check.Status != old.Status {
			_ = tx.putCheck(nodeKey, check) // its node and service are those that it had
		}
	}
}

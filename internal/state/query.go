package state

import (
	"reflect"

	"muster/internal/model"
)

var (
	queries        = newTable[*model.PreparedQuery]("queries") // by ID
	queryNames     = newTable[string]("queries.names")         // IDs by folded name, which a template may leave empty
	sessionQueries = newTable[string]("queries.sessions")      // IDs by session and ID
)

// QueriesTopic is the topic of the list of prepared queries.
func QueriesTopic() Topic { return Topic{"queries", ""} }

// QueryTopic is the topic of one prepared query.
func QueryTopic(id string) Topic { return Topic{"query", id} }

// Query returns the prepared query with an ID, or nil.
func (s *Snapshot) Query(id string) *model.PreparedQuery { return queries.get(s, id) }

// Queries returns every prepared query, by ID.
func (s *Snapshot) Queries() []*model.PreparedQuery { return queries.values(s, "") }

// ResolveQuery returns the query with that ID or name, or else what the template
// with the longest matching prefix makes of the name. It fails with
// model.ErrNotFound if there is none.
func (s *Snapshot) ResolveQuery(nameOrID string) (*model.PreparedQuery, error) {
	name := fold(nameOrID)
	if query := s.Query(name); query != nil {
		if query.IsTemplate() {
			return nil, model.ErrInvalid.Errorf("Query %s is a template, which needs a name to fill in: use that, not the ID", query.ID)
		}
		return query, nil
	}
	for end := min(len(name), model.MaxQueryName); end >= 0; end-- {
		if query := s.Query(queryNames.get(s, name[:end])); query != nil && (query.IsTemplate() || end == len(name)) {
			return query.Render(nameOrID)
		}
	}
	return nil, model.ErrQueryNotFound
}

// CreateQuery stores a valid query under its new ID, and returns that.
var CreateQuery = command("query.create", func(tx *Mutation, query model.PreparedQuery) (string, error) {
	if tx.Query(query.ID) != nil {
		return "", model.ErrConflict.Errorf("prepared query %q exists already", query.ID)
	}
	query.Indexes = model.Indexes{}
	return query.ID, tx.putQuery(query)
})

// UpdateQuery replaces the query that has the same ID with a valid one.
var UpdateQuery = command("query.update", func(tx *Mutation, query model.PreparedQuery) (struct{}, error) {
	old := tx.Query(query.ID)
	if old == nil {
		return struct{}{}, model.ErrQueryNotFound
	}
	if query.Indexes = old.Indexes; reflect.DeepEqual(*old, query) {
		return struct{}{}, nil
	}
	tx.unlistQuery(old)
	return struct{}{}, tx.putQuery(query)
})

// DeleteQuery removes the query with an ID.
var DeleteQuery = command("query.delete", func(tx *Mutation, id string) (struct{}, error) {
	if tx.Query(id) == nil {
		return struct{}{}, model.ErrQueryNotFound
	}
	tx.deleteQuery(id)
	return struct{}{}, nil
})

func (tx *Mutation) putQuery(query model.PreparedQuery) error {
	if query.Guarded() {
		name := fold(query.Name)
		if other := queryNames.get(tx.Snapshot, name); other != "" {
			return model.ErrConflict.Errorf("name %q aliases an existing query name, that of query %s", query.Name, other)
		}
		if tx.Query(name) != nil {
			return model.ErrConflict.Errorf("name %q aliases an existing query ID", query.Name)
		}
		queryNames.put(tx, name, query.ID)
	}
	if query.Session != "" {
		if tx.Session(query.Session) == nil {
			return model.ErrInvalid.Errorf("invalid session %q", query.Session)
		}
		sessionQueries.put(tx, join(query.Session, query.ID), query.ID)
	}
	query.Indexes = tx.stamp(query.Indexes)
	queries.put(tx, query.ID, &query)
	tx.touch(QueriesTopic())
	tx.touch(QueryTopic(query.ID))
	return nil
}

func (tx *Mutation) unlistQuery(query *model.PreparedQuery) {
	if query.Guarded() {
		queryNames.delete(tx, fold(query.Name))
	}
	sessionQueries.delete(tx, join(query.Session, query.ID))
}

func (tx *Mutation) deleteQuery(id string) {
	tx.unlistQuery(tx.Query(id))
	queries.delete(tx, id)
	tx.touch(QueriesTopic())
	tx.retire(QueryTopic(id))
}

func (tx *Mutation) deleteQueriesOfSession(session string) {
	for _, id := range sessionQueries.values(tx.Snapshot, join(session, "")) {
		tx.deleteQuery(id)
	}
}

package op

import (
	"github.com/google/uuid"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// CreateQuery replies with the ID that the leader chose for a new prepared query.
var CreateQuery = write(Write[model.PreparedQuery, string]{
	Name: "Query.Create",
	Allow: func(rights *acl.Rights, _ *state.Snapshot, query model.PreparedQuery) error {
		if !query.Guarded() {
			// No query rule can apply, and a caller with no rights must not fill the state.
			return rights.Require(acl.Service, query.Service.Service, acl.Read)
		}
		return requireOnQuery(rights, &query, acl.Write)
	},
	Prepare: func(s *state.Snapshot, query model.PreparedQuery) (model.PreparedQuery, error) {
		if query.ID != "" {
			return query, model.ErrInvalid.Errorf("ID must be empty when creating a new prepared query")
		}
		query.ID = uuid.NewString()
		return query, validateQuery(s, &query)
	},
	Command: state.CreateQuery,
})

// UpdateQuery replaces a prepared query. The caller needs rights to both names.
var UpdateQuery = write(Write[model.PreparedQuery, None]{
	Name: "Query.Update",
	Allow: func(rights *acl.Rights, s *state.Snapshot, query model.PreparedQuery) error {
		if err := requireOnQuery(rights, &query, acl.Write); err != nil {
			return err
		}
		return requireOnQuery(rights, s.Query(query.ID), acl.Write)
	},
	Prepare: func(s *state.Snapshot, query model.PreparedQuery) (model.PreparedQuery, error) {
		return query, validateQuery(s, &query)
	},
	Command: state.UpdateQuery,
})

// validateQuery keeps Connect and peers from servers of release 0.1, which would ignore them.
func validateQuery(s *state.Snapshot, query *model.PreparedQuery) error {
	if err := query.Validate(); err != nil || !query.Service.Connect && !query.Service.Failover.NamesPeer() {
		return err
	}
	return s.RequireMesh()
}

// DeleteQuery removes the prepared query with an ID.
var DeleteQuery = write(Write[string, None]{
	Name: "Query.Delete",
	Allow: func(rights *acl.Rights, s *state.Snapshot, id string) error {
		return requireOnQuery(rights, s.Query(id), acl.Write)
	},
	Command: state.DeleteQuery,
})

// GetQuery reads the prepared query with an ID. The reply is nil if there is none.
var GetQuery = read(Read[string, *model.PreparedQuery]{
	Name:  "Query.Get",
	Topic: state.QueryTopic,
	RunAs: func(s *state.Snapshot, rights *acl.Rights, id string) (*model.PreparedQuery, bool, error) {
		query := s.Query(id)
		return shownQuery(rights, query), false, requireOnQuery(rights, query, acl.Read)
	},
})

// ListQueries reads every prepared query. Those without a name are listed only
// for a management token, since their IDs are their secret.
var ListQueries = read(Read[None, []*model.PreparedQuery]{
	Name:  "Query.List",
	Topic: func(None) state.Topic { return state.QueriesTopic() },
	Run:   func(s *state.Snapshot, _ None) ([]*model.PreparedQuery, error) { return s.Queries(), nil },
	Filter: func(rights *acl.Rights, all []*model.PreparedQuery) ([]*model.PreparedQuery, bool) {
		kept, filtered := visible(all, func(query *model.PreparedQuery) bool {
			return seesTokens(rights) || query.Guarded() && rights.Allows(acl.Query, query.Name, acl.Read)
		})
		for i, query := range kept {
			kept[i] = shownQuery(rights, query)
		}
		return kept, filtered
	},
})

// ExplainQuery reads the query that a name or ID resolves to, with a template filled in.
var ExplainQuery = read(Read[string, *model.PreparedQuery]{
	Name:  "Query.Explain",
	Topic: func(string) state.Topic { return state.QueriesTopic() },
	RunAs: func(s *state.Snapshot, rights *acl.Rights, nameOrID string) (*model.PreparedQuery, bool, error) {
		query, err := s.ResolveQuery(nameOrID)
		if err != nil {
			return nil, false, err
		}
		return shownQuery(rights, query), false, requireOnQuery(rights, query, acl.Read)
	},
})

// QueryCall is one execution of a prepared query.
type QueryCall struct {
	NameOrID string
	Limit    int    // zero means none
	Near     string // replaces the query's own
	Connect  bool   `cbor:",omitzero"` // as if the query had Service.Connect

	// What model.NearAgent and model.NearIP stand for. They are empty for a caller
	// in another datacenter, whose place means nothing here.
	Agent, SourceIP string
}

// ExecuteQuery finds a prepared query's instances, here or in the datacenters
// that it fails over to. Anyone who knows its name may execute it.
var ExecuteQuery = action(Action[QueryCall, model.QueryResult]{
	Name:     "Query.Execute",
	ReadOnly: true,
	// The handler has filtered already, since the query may bring a token of its own.
	Filter: func(_ *acl.Rights, result model.QueryResult) (model.QueryResult, bool) {
		return result, result.Filtered
	},
})

// requireOnQuery accepts a nil query, which the operation then fails to find.
func requireOnQuery(rights *acl.Rights, query *model.PreparedQuery, access acl.Access) error {
	if query == nil || !query.Guarded() {
		return nil
	}
	return rights.Require(acl.Query, query.Name, access)
}

func seesTokens(rights *acl.Rights) bool { return rights.Allows(acl.ACL, "", acl.Write) }

func shownQuery(rights *acl.Rights, query *model.PreparedQuery) *model.PreparedQuery {
	if query == nil || query.Token == "" || seesTokens(rights) {
		return query
	}
	shown := *query
	shown.Token = model.HiddenToken
	return &shown
}

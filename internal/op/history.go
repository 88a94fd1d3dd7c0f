package op

import (
	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// NodeHistory reads what happened to the nodes that have had a name or ID, or
// to all of them if it is empty.
var NodeHistory = read(Read[string, []*model.NodeEvent]{
	Name:        "Operator.History",
	Topic:       func(string) state.Topic { return state.NodeEventsTopic() },
	Allow:       needs[string](acl.Operator, acl.Read),
	Run:         func(s *state.Snapshot, node string) ([]*model.NodeEvent, error) { return s.NodeEvents(node), nil },
	NoRateLimit: true,
})

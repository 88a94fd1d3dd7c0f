package op

import (
	"cmp"

	"muster/internal/acl"
	"muster/internal/mesh/entry"
	"muster/internal/mesh/explain"
	"muster/internal/model"
	"muster/internal/state"
)

// SelectInstances returns the instances that a subset's filter selects. The HTTP API sets it
// when the program starts, since a filter's selectors are the fields of that API's answers.
var SelectInstances func(filter, datacenter string, instances []model.Instance) ([]model.Instance, error)

// TopologyRequest names a service, and the datacenter that is asked.
type TopologyRequest struct {
	Service, Datacenter string
	// LocalDefault is the asking agent's own default_intention_policy.
	LocalDefault string
	// Anonymous means that the request has no token.
	Anonymous bool
}

// ServiceTopology reads who calls a service and whom it calls, and what becomes of each call.
var ServiceTopology = read(Read[TopologyRequest, explain.Topology]{
	Name: "Summary.Topology",
	Topics: func(*state.Snapshot, TopologyRequest) []state.Topic {
		return append(meshTopics(), state.IntentionDefaultTopic(), state.PeeringsTopic(), state.ImportedMeshServicesTopic())
	},
	Pace: summaryPace,
	Allow: func(rights *acl.Rights, q TopologyRequest) error {
		return rights.Require(acl.Service, q.Service, acl.Read)
	},
	RunAs: func(s *state.Snapshot, rights *acl.Rights, q TopologyRequest) (explain.Topology, bool, error) {
		if err := s.RequireMesh(); err != nil {
			return explain.Topology{}, false, err
		}
		mesh := newSnapshotMesh(s, rights, q)
		topology, err := explain.Survey(mesh, q.Service, q.Datacenter)
		return topology, mesh.filtered, cmp.Or(err, mesh.failure)
	},
})

// meshTopics covers every instance and every entry.
func meshTopics() []state.Topic {
	return append(entryKindTopics(), state.CatalogTopic(), state.MeshNamesTopic())
}

func entryKindTopics() (topics []state.Topic) {
	for _, kind := range entry.Kinds() {
		topics = append(topics, state.EntryKindTopic(kind))
	}
	return topics
}

package op

import (
	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// ServiceHealth reads the instances of the named service with their checks.
var ServiceHealth = read(Read[string, []model.Instance]{
	Name:                "Health.Service",
	Topic:               state.ServiceHealthTopic,
	Run:                 func(s *state.Snapshot, name string) ([]model.Instance, error) { return s.Instances(name), nil },
	Filter:              visibleInstances,
	Delta:               (*state.Snapshot).InstancesSince,
	Patch:               model.PatchInstances,
	IgnoresCacheControl: true,
})

// NodeChecks reads the checks on the named node.
var NodeChecks = read(Read[string, []model.CheckEntry]{
	Name:   "Health.NodeChecks",
	Topic:  state.NodeChecksTopic,
	Run:    func(s *state.Snapshot, name string) ([]model.CheckEntry, error) { return s.NodeChecks(name), nil },
	Filter: visibleChecks,
})

// ServiceChecksRequest asks for the checks of a service, on nodes that have the meta.
type ServiceChecksRequest struct {
	Service  string
	NodeMeta map[string]string
}

// ServiceChecks reads the checks of a service's instances.
var ServiceChecks = read(Read[ServiceChecksRequest, []model.CheckEntry]{
	Name: "Health.ServiceChecks",
	Topic: func(q ServiceChecksRequest) state.Topic {
		if len(q.NodeMeta) > 0 {
			return state.ServiceHealthTopic(q.Service)
		}
		return state.ServiceChecksTopic(q.Service)
	},
	Run: func(s *state.Snapshot, q ServiceChecksRequest) ([]model.CheckEntry, error) {
		return s.ServiceChecks(q.Service, q.NodeMeta), nil
	},
	Filter: visibleChecks,
})

// StatusRequest asks for the checks with a status, or state.AnyStatus, on nodes
// that have the meta.
type StatusRequest struct {
	Status   model.Status
	NodeMeta map[string]string
}

// ChecksWithStatus reads checks from the whole catalog.
var ChecksWithStatus = read(Read[StatusRequest, []model.CheckEntry]{
	Name: "Health.ChecksWithStatus",
	Topic: func(q StatusRequest) state.Topic {
		if len(q.NodeMeta) > 0 {
			return state.StatusAndMetaTopic(q.Status)
		}
		return state.StatusTopic(q.Status)
	},
	Run: func(s *state.Snapshot, q StatusRequest) ([]model.CheckEntry, error) {
		return s.ChecksWithStatus(q.Status, q.NodeMeta), nil
	},
	Filter: visibleChecks,
})

func visibleChecks(rights *acl.Rights, entries []model.CheckEntry) ([]model.CheckEntry, bool) {
	return visible(entries, func(e model.CheckEntry) bool { return mayReadCheck(rights, e) })
}

func mayReadCheck(rights *acl.Rights, e model.CheckEntry) bool {
	return rights.Allows(acl.Node, e.Node, acl.Read) &&
		(e.ServiceName == "" || rights.Allows(acl.Service, e.ServiceName, acl.Read))
}

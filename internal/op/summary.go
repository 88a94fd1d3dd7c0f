package op

import (
	"slices"
	"time"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// summaryPace keeps a busy catalog from being walked again at every write.
const summaryPace = time.Second

// SummarizeServices reads each service with its instances counted by health.
var SummarizeServices = read(Read[None, []model.ServiceSummary]{
	Name:  "Summary.Services",
	Topic: func(None) state.Topic { return state.CatalogTopic() },
	Pace:  summaryPace,
	RunAs: func(s *state.Snapshot, rights *acl.Rights, _ None) (list []model.ServiceSummary, filtered bool, _ error) {
		list = s.ServiceSummaries(func(node, service string) bool {
			readable := rights.Allows(acl.Node, node, acl.Read) && rights.Allows(acl.Service, service, acl.Read)
			filtered = filtered || !readable
			return readable
		})
		return list, filtered, nil
	},
})

// SummarizeNodes reads each node with its checks counted by status.
var SummarizeNodes = read(Read[None, []model.NodeSummary]{
	Name:  "Summary.Nodes",
	Topic: func(None) state.Topic { return state.CatalogTopic() },
	Pace:  summaryPace,
	RunAs: func(s *state.Snapshot, rights *acl.Rights, _ None) (list []model.NodeSummary, filtered bool, _ error) {
		for _, node := range s.Nodes() {
			detail, hid := visibleDetail(rights, s.NodeDetail(node.Key()))
			if filtered = filtered || hid; detail.Node != nil {
				list = append(list, s.NodeSummary(detail))
			}
		}
		return list, filtered, nil
	},
})

// ListLocks reads which session holds which key.
var ListLocks = read(Read[None, []model.Lock]{
	Name:  "Summary.Locks",
	Topic: func(None) state.Topic { return state.LocksTopic() },
	Pace:  summaryPace,
	Allow: func(rights *acl.Rights, _ None) error { return allowListing(rights, "") },
	Run:   func(s *state.Snapshot, _ None) ([]model.Lock, error) { return slices.Collect(s.Locks()), nil },
	Filter: func(rights *acl.Rights, locks []model.Lock) ([]model.Lock, bool) {
		return visible(locks, func(lock model.Lock) bool { return rights.Allows(acl.Key, lock.Key, acl.Read) })
	},
})

// Outage is how long a node's agent has been failed, and how long the node has
// left. They are spans, so that the reader's clock need not agree with the leader's.
type Outage struct {
	FailedFor time.Duration
	ReapedIn  time.Duration
	// Cleanup says that it is a server, which autopilot removes as soon as the cluster can spare it.
	Cleanup bool `cbor:",omitzero"`
}

// NodeOutage asks the leader, whose reconnect_timeout counts, about the named
// node. The reply is nil unless its agent has failed.
var NodeOutage = action(Action[string, *Outage]{
	Name:     "Node.Outage",
	ReadOnly: true,
	Allow: func(rights *acl.Rights, s *state.Snapshot, name string) error {
		if node := s.NodeByName(name); node != nil {
			name = node.Name // rules tell case apart, and the catalog does not
		}
		return rights.Require(acl.Node, name, acl.Read)
	},
})

package op

import (
	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// ReadyServers reads the nodes of the Raft peers that are alive. As in Consul, any token will do.
var ReadyServers = read(Read[None, []*model.Node]{
	Name:  "Status.ReadyServers",
	Topic: func(None) state.Topic { return state.ServiceHealthTopic(model.ServerServiceName) },
	Allow: func(rights *acl.Rights, _ None) error {
		if rights.Anonymous() {
			return rights.Require(acl.Service, model.ServerServiceName, acl.Read)
		}
		return nil
	},
	Run: func(s *state.Snapshot, _ None) (nodes []*model.Node, _ error) {
		for _, instance := range s.Instances(model.ServerServiceName) {
			// Anything else by that name was registered by a user.
			isServer := instance.Service.ID == model.ServerServiceName && s.Owner(instance.Node.ID) != nil
			alive := s.Check(instance.Node.Key(), model.SerfCheckID)
			if isServer && alive != nil && alive.Status == model.Passing {
				nodes = append(nodes, instance.Node)
			}
		}
		return nodes, nil
	},
})

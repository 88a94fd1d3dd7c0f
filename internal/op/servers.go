package op

import (
	"cmp"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// A ReadyServer says where a server is. It holds no more, since its reader may have no right to the node.
type ReadyServer struct{ ID, Address, WANAddress string }

// ReadyServers reads the Raft peers that are alive. As in Consul, any token will do.
var ReadyServers = read(Read[None, []ReadyServer]{
	Name:  "Catalog.ReadyServers",
	Topic: func(None) state.Topic { return state.ServiceHealthTopic(model.ServerServiceName) },
	Allow: func(rights *acl.Rights, _ None) error {
		if rights.Anonymous() {
			return rights.Require(acl.Service, model.ServerServiceName, acl.Read)
		}
		return nil
	},
	Run: func(s *state.Snapshot, _ None) (servers []ReadyServer, _ error) {
		for _, instance := range s.Instances(model.ServerServiceName) {
			// Anything else by that name was registered by a user.
			isServer := instance.Service.ID == model.ServerServiceName && s.Owner(instance.Node.ID) != nil
			alive := s.Check(instance.Node.Key(), model.SerfCheckID)
			if isServer && alive != nil && alive.Status == model.Passing {
				node := instance.Node
				servers = append(servers, ReadyServer{node.ID, node.Address, cmp.Or(node.TaggedAddresses["wan"], node.Address)})
			}
		}
		return servers, nil
	},
})

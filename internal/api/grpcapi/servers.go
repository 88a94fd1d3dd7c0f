package grpcapi

import (
	"github.com/hashicorp/consul/proto-public/pbserverdiscovery"
	"google.golang.org/protobuf/proto"

	"muster/internal/lib/version"
	"muster/internal/op"
)

var _ = register(func(s *Server) { pbserverdiscovery.RegisterServerDiscoveryServiceServer(s.grpc, discoveryService{s}) }, map[string]method{
	pbserverdiscovery.ServerDiscoveryService_WatchServers_FullMethodName: {route: "/v1/status/peers", stream: true},
})

type discoveryService struct{ *Server }

func (s discoveryService) WatchServers(request *pbserverdiscovery.WatchServersRequest, stream pbserverdiscovery.ServerDiscoveryService_WatchServersServer) error {
	return follow(s.Server, stream, op.ReadyServers, func(servers []op.ReadyServer) (proto.Message, error) {
		reply := &pbserverdiscovery.WatchServersResponse{}
		for _, server := range servers {
			address := server.Address
			if request.Wan {
				address = server.WANAddress
			}
			reply.Servers = append(reply.Servers, &pbserverdiscovery.Server{Id: server.ID, Address: address, Version: version.ConsulAPI})
		}
		return reply, nil
	})
}

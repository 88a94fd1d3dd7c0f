package grpcapi

import (
	"context"

	"github.com/hashicorp/consul/proto-public/pbdns"

	"muster/internal/api/dnsapi"
	"muster/internal/model"
)

var _ = register(func(s *Server) { pbdns.RegisterDNSServiceServer(s.grpc, dnsService{s}) }, map[string]method{
	pbdns.DNSService_Query_FullMethodName: {},
})

type dnsService struct{ *Server }

// Query never uses the agent's DNS token, since the gRPC ports may be in reach of more callers than the DNS port is.
func (s dnsService) Query(ctx context.Context, request *pbdns.QueryRequest) (*pbdns.QueryResponse, error) {
	if s.DNS == nil {
		return nil, model.ErrUnsupported.Errorf("this agent's DNS settings are not valid: see its log")
	}
	if request.Protocol != pbdns.Protocol_PROTOCOL_TCP && request.Protocol != pbdns.Protocol_PROTOCOL_UDP {
		return nil, model.ErrInvalid.Errorf("protocol must be PROTOCOL_TCP or PROTOCOL_UDP")
	}
	c := callOf(ctx)
	if c.hasToken { // a DNS reply could not say that the token is unknown
		if _, err := s.Rights(ctx, c.token); err != nil {
			return nil, err
		}
	}
	reply, err := s.DNS.Exchange(request.Msg, dnsapi.Caller{Addr: c.ip(), TCP: request.Protocol == pbdns.Protocol_PROTOCOL_TCP, Token: &c.token})
	return &pbdns.QueryResponse{Msg: reply}, err
}

package grpcapi

import (
	"context"

	"github.com/hashicorp/consul/proto-public/pbacl"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
)

var _ = register(func(s *Server) { pbacl.RegisterACLServiceServer(s.grpc, aclService{s}) }, map[string]method{
	pbacl.ACLService_Login_FullMethodName:  {route: "/v1/acl/login", write: true},
	pbacl.ACLService_Logout_FullMethodName: {route: "/v1/acl/logout", write: true},
})

type aclService struct{ *Server }

func (s aclService) Login(ctx context.Context, request *pbacl.LoginRequest) (*pbacl.LoginResponse, error) {
	if !s.ACLsEnabled {
		return nil, op.ErrACLsOff
	}
	for _, scope := range []string{request.Namespace, request.Partition} {
		if scope != "" && scope != "default" {
			return nil, model.ErrInvalid.Errorf("Muster has no namespaces or partitions, so there is no %.100q", scope)
		}
	}
	datacenter := s.datacenter(request.Datacenter)
	login := model.Login{AuthMethod: request.AuthMethod, BearerToken: request.BearerToken, Meta: request.Meta, Datacenter: datacenter}
	if ip := callOf(ctx).ip(); ip.IsValid() {
		login.Caller = ip.String()
	}
	if err := login.Validate(); err != nil {
		return nil, err
	}
	token, _, err := rpc.Call(ctx, s.Router, op.Login, rpc.Options{Datacenter: datacenter}, login)
	if err != nil {
		return nil, err
	}
	return &pbacl.LoginResponse{Token: &pbacl.LoginToken{AccessorId: token.AccessorID, SecretId: token.SecretID}}, nil
}

func (s aclService) Logout(ctx context.Context, request *pbacl.LogoutRequest) (*pbacl.LogoutResponse, error) {
	if !s.ACLsEnabled {
		return nil, op.ErrACLsOff
	}
	if request.Token == "" {
		return nil, model.ErrInvalid.Errorf("token is required")
	}
	_, _, err := rpc.Call(ctx, s.Router, op.Logout, rpc.Options{Datacenter: s.datacenter(request.Datacenter), Token: request.Token}, op.None{})
	return &pbacl.LogoutResponse{}, err
}

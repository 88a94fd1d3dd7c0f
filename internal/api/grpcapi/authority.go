package grpcapi

import (
	"context"
	"encoding/pem"
	"strings"

	"github.com/hashicorp/consul/proto-public/pbconnectca"
	"google.golang.org/protobuf/proto"

	"muster/internal/mesh/spiffe"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/security/ca"
)

var _ = register(func(s *Server) { pbconnectca.RegisterConnectCAServiceServer(s.grpc, caService{s}) }, map[string]method{
	pbconnectca.ConnectCAService_WatchRoots_FullMethodName: {route: "/v1/connect/ca/roots", stream: true},
	pbconnectca.ConnectCAService_Sign_FullMethodName:       {route: "/v1/agent/connect/ca/leaf/", write: true},
})

type caService struct{ *Server }

var errNoMesh = model.ErrUnsupported.Errorf("Connect must be enabled in order to use this endpoint")

func (s caService) WatchRoots(_ *pbconnectca.WatchRootsRequest, stream pbconnectca.ConnectCAService_WatchRootsServer) error {
	if !s.CAEnabled {
		return errNoMesh
	}
	return follow(s.Server, stream, op.ListMeshRoots, rootsMessage)
}

func rootsMessage(roots model.CARoots) (proto.Message, error) {
	reply := &pbconnectca.WatchRootsResponse{TrustDomain: roots.TrustDomain()}
	for _, root := range roots {
		certs, err := ca.ParseCerts(root.Cert + strings.Join(root.Intermediates, ""))
		if err != nil {
			return nil, err
		}
		signer := certs[0]
		if len(root.Intermediates) > 0 {
			signer = certs[len(certs)-1]
		}
		if root.Active {
			reply.ActiveRootId = root.ID
		}
		reply.Roots = append(reply.Roots, &pbconnectca.CARoot{
			Id: root.ID, Name: root.Name, SerialNumber: certs[0].SerialNumber.Uint64(), SigningKeyId: ca.ColonHex(signer.SubjectKeyId),
			RootCert: root.Cert, IntermediateCerts: root.Intermediates, Active: root.Active,
		})
	}
	return reply, nil
}

func (s caService) Sign(ctx context.Context, request *pbconnectca.SignRequest) (*pbconnectca.SignResponse, error) {
	if !s.CAEnabled {
		return nil, errNoMesh
	}
	block, _ := pem.Decode([]byte(request.Csr))
	if block == nil {
		return nil, model.ErrInvalid.Errorf("csr holds no certificate request in PEM")
	}
	service, err := requestedService(block.Bytes)
	if err != nil {
		return nil, err
	}
	opts := rpc.Options{Token: callOf(ctx).token}
	roots, _, err := rpc.Call(ctx, s.Router, op.ListMeshRoots, opts, op.None{})
	if err != nil {
		return nil, err
	}
	// Until the authority has a root, signing gives the better error.
	here := spiffe.Service{TrustDomain: roots.TrustDomain(), Datacenter: s.Datacenter, Name: service.Name}
	if here.TrustDomain != "" && service != here {
		return nil, model.ErrInvalid.Errorf("the request is for %s, but this datacenter signs for %s", service, here)
	}
	cert, _, err := rpc.Call(ctx, s.Router, op.SignLeaf, opts, op.LeafRequest{Service: service.Name, CSR: block.Bytes})
	return &pbconnectca.SignResponse{CertPem: cert.PEM}, err
}

// requestedService returns the one service that a certificate request names.
func requestedService(der []byte) (spiffe.Service, error) {
	csr, err := ca.ParseRequest(der)
	if err != nil {
		return spiffe.Service{}, model.ErrInvalid.Errorf("csr: %w", err)
	}
	if len(csr.URIs) != 1 {
		return spiffe.Service{}, model.ErrInvalid.Errorf("the request has %d URIs, and must have one: the SPIFFE ID of a service", len(csr.URIs))
	}
	return spiffe.ParseService(csr.URIs[0].String())
}

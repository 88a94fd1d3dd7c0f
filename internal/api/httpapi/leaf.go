package httpapi

import (
	"github.com/hashicorp/consul/api"

	"muster/internal/mesh/leaf"
	"muster/internal/rpc"
	"muster/internal/view"
)

// The cache of leaves checks the token, and so do the servers when they sign.
var _ = register(route{"GET /v1/agent/connect/ca/leaf/", byServers, getLeaf})

func getLeaf(r *request) (any, error) {
	if err := r.requireAuthority(); err != nil {
		return nil, err
	}
	service, err := r.subject("service name")
	if err != nil {
		return nil, err
	}
	minIndex, wait, err := r.blocking()
	if err != nil {
		return nil, err
	}
	request := leaf.Request{Service: service, Token: r.token()}
	if dc := r.datacenter(); dc != r.api.Datacenter {
		request.Datacenter = dc
	}
	held, hit, err := r.api.Leaves.Get(r.Context(), request, minIndex, wait)
	if err != nil {
		return nil, err
	}
	meta := rpc.Meta{Version: rpc.Version{Index: held.Index}, KnownLeader: true}
	describeView(r, view.Result[any]{Meta: meta, Hit: hit}, view.Options{Cached: true})
	r.w.Header().Set("Cache-Control", "no-store") // the body has a private key
	return api.LeafCert{
		SerialNumber: held.Serial, CertPEM: held.CertPEM, PrivateKeyPEM: held.KeyPEM,
		Service: held.ID.Name, ServiceURI: held.ID.String(), ValidAfter: held.NotBefore, ValidBefore: held.NotAfter,
		CreateIndex: held.Index, ModifyIndex: held.Index,
	}, nil
}

package httpapi

import (
	"muster/internal/model"
	"muster/internal/op"
)

var _ = register(
	route{"PUT /v1/connect/ca/consul-trust", byServers, trustConsul},
	route{"DELETE /v1/connect/ca/consul-trust", byServers, distrustConsul},
)

func trustConsul(r *request) (any, error) {
	if err := r.requireAuthority(); err != nil {
		return nil, err
	}
	var body op.ConsulTrust
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	if len(body.Roots) == 0 {
		return nil, model.ErrInvalid.Errorf("Missing Roots: to end the trust, use DELETE")
	}
	_, err := call(r, op.TrustConsul, body)
	return nil, err
}

func distrustConsul(r *request) (any, error) {
	if err := r.requireAuthority(); err != nil {
		return nil, err
	}
	_, err := call(r, op.TrustConsul, op.ConsulTrust{})
	return nil, err
}

package authority

import (
	"context"
	"crypto/x509"

	"muster/internal/mesh/spiffe"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/security/ca"
)

// SignPeering issues the certificate that this leader shows to peers, in PEM with its chain.
// No request from outside leads here.
func (a *Authority) SignPeering(ctx context.Context, request *x509.CertificateRequest) (string, error) {
	current, err := a.ready(ctx)
	if err != nil {
		return "", err
	}
	cert, err := a.sign(ctx, current, ca.LeafSpec{URI: spiffe.Peering(current.Roots.TrustDomain(), a.Datacenter)}, request)
	return cert.PEM, err
}

// SignForGateways issues the leader a certificate of the servers' own service, in PEM with its chain.
func (a *Authority) SignForGateways(ctx context.Context, request *x509.CertificateRequest) (string, error) {
	cert, err := a.SignService(ctx, op.LeafRequest{Service: model.ServerServiceName, CSR: request.Raw})
	return cert.PEM, err
}

package ca

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"strings"

	"muster/internal/model"
)

// A Provider holds or reaches the keys of the mesh's authority. It keeps nothing that a
// change of leader could lose: its credentials are in the replicated state. Certificates
// are in PEM.
type Provider interface {
	// Root returns the root that the settings ask for, and makes it if need be.
	Root(ctx context.Context, trustDomain string) (model.CACredential, error)
	// CrossSign has a root vouch for the one that replaces it.
	CrossSign(ctx context.Context, root model.CACredential, next *x509.Certificate) (string, error)
	// SignIntermediate has a root certify a key that may sign only leaves.
	SignIntermediate(ctx context.Context, root model.CACredential, trustDomain string, request *x509.CertificateRequest) (string, error)

	// NewIntermediate makes a key, and has certify turn its request into a certificate.
	NewIntermediate(ctx context.Context, certify func(*x509.CertificateRequest) (string, error)) (model.CACredential, error)
	// Discard destroys an intermediate's key.
	Discard(ctx context.Context, intermediate model.CACredential) error
	// SignLeaf certifies the key of a request under the names in spec, and no others.
	SignLeaf(ctx context.Context, signer model.CACredential, spec LeafSpec, request *x509.CertificateRequest) (string, error)

	// Refresh keeps the provider's access from expiring. It is called every few seconds.
	Refresh(ctx context.Context) error
}

// UniqueName returns a subject for a root or an intermediate. Some TLS libraries build a
// wrong chain when two authorities have the same.
func UniqueName(role string) string {
	return "Muster " + role + " " + strings.ToLower(rand.Text()[:10])
}

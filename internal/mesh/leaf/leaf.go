// Package leaf keeps an agent's certificates for the services of the mesh.
//
// A key is made here and stays in memory: servers see only a request to sign it. Callers
// drive renewal. One that is waiting renews its leaf when that is due, and one that asks
// later renews it then, so a leaf that nobody uses costs the servers nothing.
package leaf

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"fmt"
	"time"

	"muster/internal/mesh/spiffe"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/security/ca"
	"muster/internal/view"
)

// Request names a certificate.
type Request struct {
	Service    string
	Token      string   // must have service:write on Service
	Datacenter string   // empty for the agent's own
	DNSNames   []string // for an ingress gateway; see op.LeafRequest
}

// A Leaf is a service's certificate and private key. It is shared: do not change it.
type Leaf struct {
	ID                  spiffe.Service
	CertPEM             string // followed by the chain that leads to the roots
	KeyPEM              string
	Serial              string // in hex with colons
	NotBefore, NotAfter time.Time
	RootID              string
	// Index rises with each renewal. It comes from the clock, so it also rises across a
	// restart of the agent.
	Index uint64
}

// sign makes a key, and has the servers certify it. The caller sets the Index.
func sign(ctx context.Context, router view.Sender, request Request) (*Leaf, error) {
	key, keyPEM, err := ca.NewKey()
	if err != nil {
		return nil, err
	}
	csr, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	if err != nil {
		return nil, err
	}
	reply, err := router.Do(ctx, op.SignLeaf.Info(), rpc.Request{
		Datacenter: request.Datacenter, Token: request.Token,
		Body: op.LeafRequest{Service: request.Service, CSR: csr, DNSNames: request.DNSNames},
	})
	if err != nil {
		return nil, err
	}
	issued, err := op.Decode[op.Certificate](reply.Body)
	if err != nil {
		return nil, err
	}
	chain, err := ca.ParseCerts(issued.PEM)
	if err != nil {
		return nil, fmt.Errorf("the servers' certificate: %w", err)
	}
	cert := chain[0]
	id, err := spiffe.ServiceOf(cert)
	if err != nil {
		return nil, fmt.Errorf("the servers' certificate: %w", err)
	}
	return &Leaf{
		ID: id, CertPEM: issued.PEM, KeyPEM: keyPEM, Serial: ca.ColonHex(cert.SerialNumber.Bytes()),
		NotBefore: cert.NotBefore, NotAfter: cert.NotAfter, RootID: issued.RootID,
	}, nil
}

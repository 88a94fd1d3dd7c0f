package peering

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"sync"
	"time"

	"muster/internal/mesh/spiffe"
	"muster/internal/model"
	"muster/internal/security/ca"
)

// ALPN names the protocol between peers, in TLS and in tokens.
const ALPN = "muster-peering/1"

// A signer issues a certificate, in PEM with its chain.
type signer func(context.Context, *x509.CertificateRequest) (string, error)

// A certificate is one of the leader's. Its key never leaves memory.
type certificate struct {
	mu      sync.Mutex
	current *tls.Certificate
	rootID  string
	renewAt time.Time
}

// ownCertificate returns the peering certificate.
func (m *Manager) ownCertificate(ctx context.Context) (*tls.Certificate, error) {
	return m.renewed(ctx, &m.certificate, m.Sign)
}

// renewed returns a certificate, and renews it halfway through its life or after a change of root.
func (m *Manager) renewed(ctx context.Context, c *certificate, sign signer) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var rootID string
	if root := m.Store.Snapshot().MeshRoots().Active(); root != nil {
		rootID = root.ID
	}
	now := time.Now()
	if c.current != nil && c.rootID == rootID && now.Before(c.renewAt) {
		return c.current, nil
	}
	cert, err := issueCertificate(ctx, sign)
	if err != nil && c.current != nil && now.Before(c.current.Leaf.NotAfter) {
		m.Logger.Warn("could not renew the peering certificate", "error", err)
		c.rootID, c.renewAt = rootID, now.Add(renewalRetry)
		return c.current, nil
	}
	if err != nil {
		return nil, err
	}
	c.current, c.rootID, c.renewAt = cert, rootID, now.Add(cert.Leaf.NotAfter.Sub(now)/2)
	return cert, nil
}

const renewalRetry = 10 * time.Second

func issueCertificate(ctx context.Context, sign signer) (*tls.Certificate, error) {
	key, keyPEM, err := ca.NewKey()
	if err != nil {
		return nil, err
	}
	request, err := ca.NewRequest(&x509.CertificateRequest{}, key)
	if err != nil {
		return nil, err
	}
	chain, err := sign(ctx, request)
	if err != nil {
		return nil, err
	}
	cert, err := tls.X509KeyPair([]byte(chain), []byte(keyPEM))
	return &cert, err
}

func (m *Manager) serverTLS() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: []string{ALPN}, SessionTicketsDisabled: true,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) { return m.ownCertificate(hello.Context()) },
	}
}

// gatewayTLS proves to a local mesh gateway that the caller is of this cluster. The gateway need
// not prove itself, since it only carries the session with the peer.
func (m *Manager) gatewayTLS(ctx context.Context, serverName string) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS12, ServerName: serverName, InsecureSkipVerify: true,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return m.renewed(ctx, &m.forGateways, m.SignForGateways)
		},
	}
}

// clientTLS accepts only the peer's peering certificate. That has a URI and no host name, so
// that no agent or service can have its like, and the usual check of names does not apply.
func clientTLS(peer *model.PeerCluster) *tls.Config {
	roots := x509.NewCertPool()
	for _, root := range peer.Roots {
		roots.AppendCertsFromPEM([]byte(root))
	}
	wanted := spiffe.Peering(peer.TrustDomain, peer.Datacenter).String()
	return &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: []string{ALPN}, ServerName: peer.ServerName(), InsecureSkipVerify: true,
		VerifyConnection: func(conn tls.ConnectionState) error {
			leaf := conn.PeerCertificates[0]
			opts := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
			for _, intermediate := range conn.PeerCertificates[1:] {
				opts.Intermediates.AddCert(intermediate)
			}
			if _, err := leaf.Verify(opts); err != nil {
				return err
			}
			if len(leaf.URIs) != 1 || leaf.URIs[0].String() != wanted {
				return errors.New("the certificate is not the peer's peering certificate")
			}
			return nil
		},
	}
}

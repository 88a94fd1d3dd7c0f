package server

import (
	"context"
	"crypto/rsa"
	"crypto/x509"
	"fmt"
	"strings"
	"time"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/security/ca"
)

// ServeCertificates has the built-in authority issue client agents'
// certificates, each good for ttl. A caller that shows no ACL token must pass checkProof.
func (s *Server) ServeCertificates(ttl time.Duration, checkProof func(op.CertificateRequest) error) {
	Handle(s, op.SignCertificate, func(_ context.Context, call *Call, q op.CertificateRequest) (none op.Certificate, _ error) {
		if call.Rights.Accessor() == "" || call.Rights.Anonymous() {
			if err := checkProof(q); err != nil {
				return none, err
			}
		}
		request, err := parseCertificateRequest(q)
		if err != nil {
			return none, err
		}
		root, key := call.State.ActiveCARoot()
		if root == nil {
			return none, model.ErrFailed.Errorf("the certificate authority has no root yet")
		}
		authority, err := ca.Load(root.Cert, key)
		if err != nil {
			return none, fmt.Errorf("load root %s: %w", root.ID, err)
		}
		spec := ca.LeafSpec{CommonName: q.Node, DNSNames: request.DNSNames, IPs: request.IPAddresses, TTL: ttl}
		cert, err := authority.Issue(spec, request.PublicKey)
		return op.Certificate{PEM: cert, RootID: root.ID}, err
	})
}

func parseCertificateRequest(q op.CertificateRequest) (*x509.CertificateRequest, error) {
	if err := model.ValidateNodeName(q.Node); err != nil {
		return nil, err
	}
	request, err := x509.ParseCertificateRequest(q.CSR)
	if err == nil {
		err = checkSignature(request)
	}
	if err != nil {
		return nil, model.ErrInvalid.Errorf("Invalid certificate request: %w", err)
	}
	// Agents never accept this authority's certificates from a server, but other programs might.
	for _, name := range request.DNSNames {
		if label, _, _ := strings.Cut(strings.ToLower(name), "."); label == "server" || strings.Contains(name, "*") {
			return nil, model.ErrInvalid.Errorf("Invalid auto_encrypt.dns_san %q: it could pass for a server's name", name)
		}
	}
	return request, nil
}

// maxRSABits is what crypto/tls accepts. A longer key takes seconds to verify.
const maxRSABits = 8192

func checkSignature(request *x509.CertificateRequest) error {
	if key, isRSA := request.PublicKey.(*rsa.PublicKey); isRSA && key.N.BitLen() > maxRSABits {
		return fmt.Errorf("its RSA key has %d bits, and the limit is %d", key.N.BitLen(), maxRSABits)
	}
	return request.CheckSignature()
}

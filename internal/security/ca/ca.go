// Package ca makes keys, certificate authorities and certificates. It serves
// both the authority in the replicated state and the tls command.
package ca

import (
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"
)

// clockSkew is how far back a certificate is dated, for peers whose clocks are behind.
const clockSkew = time.Minute

// ServerName is the name that only the certificates of a datacenter's servers carry.
func ServerName(datacenter, domain string) string { return "server." + datacenter + "." + domain }

// An Authority signs certificates.
type Authority struct {
	Cert    *x509.Certificate
	CertPEM string
	KeyPEM  string
	key     crypto.PrivateKey
}

// RootSpec describes a new authority.
type RootSpec struct {
	CommonName string
	TTL        time.Duration
	// TrustDomain is optional, and becomes a spiffe:// name.
	TrustDomain string
	// PermittedDomains, if there are any, are the only DNS domains it can sign for.
	PermittedDomains []string
}

// NewRoot makes a self-signed authority.
func NewRoot(spec RootSpec) (*Authority, error) {
	key, keyPEM, err := NewKey()
	if err != nil {
		return nil, err
	}
	now := time.Now()
	template := &x509.Certificate{
		Subject:                     pkix.Name{CommonName: spec.CommonName},
		NotBefore:                   now.Add(-clockSkew),
		NotAfter:                    now.Add(spec.TTL),
		IsCA:                        true,
		BasicConstraintsValid:       true,
		KeyUsage:                    x509.KeyUsageCertSign | x509.KeyUsageCRLSign | x509.KeyUsageDigitalSignature,
		PermittedDNSDomains:         spec.PermittedDomains,
		PermittedDNSDomainsCritical: len(spec.PermittedDomains) > 0,
	}
	if spec.TrustDomain != "" {
		template.URIs = []*url.URL{{Scheme: "spiffe", Host: spec.TrustDomain}}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, fmt.Errorf("make a root certificate: %w", err)
	}
	return Load(encode("CERTIFICATE", der), keyPEM)
}

// Load reads an authority's certificate and key from PEM.
func Load(certPEM, keyPEM string) (*Authority, error) {
	pair, err := tls.X509KeyPair([]byte(certPEM), []byte(keyPEM))
	if err != nil {
		return nil, err
	}
	if !pair.Leaf.IsCA {
		return nil, errors.New("the certificate is not an authority's")
	}
	return &Authority{Cert: pair.Leaf, CertPEM: certPEM, KeyPEM: keyPEM, key: pair.PrivateKey}, nil
}

// LeafSpec describes a certificate. Each is good for both ends of a connection,
// as an agent is at both.
type LeafSpec struct {
	CommonName string
	DNSNames   []string
	IPs        []net.IP
	TTL        time.Duration // cut short at the authority's own expiry
}

// Issue returns a certificate in PEM for the holder of a key.
func (a *Authority) Issue(spec LeafSpec, holder crypto.PublicKey) (string, error) {
	now := time.Now()
	if now.After(a.Cert.NotAfter) {
		return "", fmt.Errorf("the authority expired on %s", a.Cert.NotAfter.Format(time.DateOnly))
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: spec.CommonName},
		DNSNames:              spec.DNSNames,
		IPAddresses:           spec.IPs,
		NotBefore:             now.Add(-clockSkew),
		NotAfter:              now.Add(min(spec.TTL, a.Cert.NotAfter.Sub(now))),
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.Cert, holder, a.key)
	if err != nil {
		return "", fmt.Errorf("sign a certificate: %w", err)
	}
	return encode("CERTIFICATE", der), a.checkConstraints(der)
}

// checkConstraints finds now what every peer would find later: a name that the
// authority may not sign for.
func (a *Authority) checkConstraints(der []byte) error {
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return fmt.Errorf("sign a certificate: %w", err)
	}
	roots := x509.NewCertPool()
	roots.AddCert(a.Cert)
	_, err = cert.Verify(x509.VerifyOptions{Roots: roots})
	return err
}

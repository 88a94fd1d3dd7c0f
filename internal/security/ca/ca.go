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

// ClockSkew is how far back a certificate is dated, for peers whose clocks are behind.
const ClockSkew = time.Minute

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

// NewRoot makes a self-signed authority with an ECDSA P-256 key.
func NewRoot(spec RootSpec) (*Authority, error) {
	key, keyPEM, err := NewKey()
	if err != nil {
		return nil, err
	}
	certPEM, err := selfSign(spec, key)
	if err != nil {
		return nil, err
	}
	return Load(certPEM, keyPEM)
}

func selfSign(spec RootSpec, key crypto.Signer) (string, error) {
	template := spec.template()
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return "", fmt.Errorf("make a root certificate: %w", err)
	}
	return encode("CERTIFICATE", der), nil
}

func (spec RootSpec) template() *x509.Certificate {
	now := time.Now()
	template := &x509.Certificate{
		Subject:                     pkix.Name{CommonName: spec.CommonName},
		NotBefore:                   now.Add(-ClockSkew),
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
	return template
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
	URI        *url.URL      // a service's; may be nil
	TTL        time.Duration // cut short at the authority's own expiry
}

// Issue returns a certificate in PEM for the holder of a key.
func (a *Authority) Issue(spec LeafSpec, holder crypto.PublicKey) (string, error) {
	now := time.Now()
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: spec.CommonName},
		DNSNames:              spec.DNSNames,
		IPAddresses:           spec.IPs,
		NotBefore:             now.Add(-ClockSkew),
		NotAfter:              now.Add(spec.TTL),
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	if spec.URI != nil {
		template.URIs = []*url.URL{spec.URI}
	}
	der, err := a.sign(template, holder)
	if err != nil {
		return "", err
	}
	if len(spec.DNSNames)+len(spec.IPs) > 0 {
		err = a.checkConstraints(der)
	}
	return encode("CERTIFICATE", der), err
}

// sign returns a certificate in DER that expires no later than the authority.
func (a *Authority) sign(template *x509.Certificate, holder crypto.PublicKey) ([]byte, error) {
	if time.Now().After(a.Cert.NotAfter) {
		return nil, fmt.Errorf("the authority expired on %s", a.Cert.NotAfter.Format(time.DateOnly))
	}
	if template.NotAfter.After(a.Cert.NotAfter) {
		template.NotAfter = a.Cert.NotAfter
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.Cert, holder, a.key)
	if err != nil {
		return nil, fmt.Errorf("sign a certificate: %w", err)
	}
	return der, nil
}

// CrossSign vouches for another authority, so that whoever trusts this one accepts what
// that one signs. With usages, it does so only for those.
func (a *Authority) CrossSign(other *x509.Certificate, usages ...x509.ExtKeyUsage) (string, error) {
	template := *other
	template.SerialNumber, template.AuthorityKeyId, template.SignatureAlgorithm = nil, nil, x509.UnknownSignatureAlgorithm
	if len(usages) > 0 {
		template.ExtKeyUsage = usages
	}
	der, err := a.sign(&template, other.PublicKey)
	if err != nil {
		return "", err
	}
	return encode("CERTIFICATE", der), nil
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

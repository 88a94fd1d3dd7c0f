package proxy

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/mesh/plan"
	"muster/internal/mesh/spiffe"
)

const trustDomain = "11111111-2222-3333-4444-555555555555.consul"

func identity(service string) spiffe.Service {
	return spiffe.Service{TrustDomain: trustDomain, Datacenter: "dc1", Name: service}
}

type testCA struct {
	t    testing.TB
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
	pem  string
}

func newCA(t testing.TB) *testCA {
	ca := &testCA{t: t}
	root := ca.sign(&x509.Certificate{Subject: pkix.Name{CommonName: rand.Text()}, IsCA: true, BasicConstraintsValid: true})
	pair := keyPair(t, root)
	ca.cert, ca.key, ca.pem = pair.Leaf, pair.PrivateKey.(*ecdsa.PrivateKey), root.CertPEM
	return ca
}

func (ca *testCA) leaf(service string) *plan.Certificate {
	return ca.sign(&x509.Certificate{URIs: []*url.URL{identity(service).URL()}})
}

func (ca *testCA) sign(template *x509.Certificate) *plan.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(ca.t, err)
	template.NotBefore = time.Now().Add(-time.Hour)
	if template.NotAfter.IsZero() {
		template.NotAfter = time.Now().Add(time.Hour)
	}
	parent, signer := ca.cert, ca.key
	if parent == nil {
		parent, signer = template, key
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	require.NoError(ca.t, err)
	private, err := x509.MarshalECPrivateKey(key)
	require.NoError(ca.t, err)
	return &plan.Certificate{
		CertPEM: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})),
		KeyPEM:  string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: private})),
	}
}

func keyPair(t testing.TB, c *plan.Certificate) tls.Certificate {
	pair, err := tls.X509KeyPair([]byte(c.CertPEM), []byte(c.KeyPEM))
	require.NoError(t, err)
	return pair
}

// presenting returns the settings of a client that has a certificate, and verifies nothing.
func presenting(t testing.TB, c *plan.Certificate, protocols ...string) *tls.Config {
	settings := &tls.Config{InsecureSkipVerify: true, NextProtos: protocols}
	if c != nil {
		settings.Certificates = []tls.Certificate{keyPair(t, c)}
	}
	return settings
}

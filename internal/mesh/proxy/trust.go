package proxy

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"muster/internal/mesh/plan"
)

// trust holds the certificates that a proxy presents, and those that it believes.
type trust struct {
	mesh         *meshRoots
	peers        map[string]*peerTrust
	certificates map[string]*certificate
	// authorities has the files of roots for endpoints outside the mesh, by path.
	authorities map[string]*authority
}

type certificate struct {
	tls.Certificate
	certPEM, keyPEM string
}

type authority struct {
	pool *x509.CertPool
	pem  string
}

func (c *config) compileTrust(old *config) {
	before := old.trust
	if before == nil {
		before = &trust{}
	}
	t := &trust{mesh: before.mesh, certificates: map[string]*certificate{}, authorities: map[string]*authority{}}
	c.trust, t.peers = t, compilePeers(c.plan.Proxy.Peers, before.peers)
	if t.mesh == nil || !slices.Equal(old.plan.Proxy.Roots, c.plan.Proxy.Roots) {
		t.mesh = newMeshRoots(c.plan.Proxy.Roots)
	}
	// What cannot be read leaves its last version in use: a file may be half written.
	for name, spec := range c.plan.Certificates {
		loaded, err := loadCertificate(spec, before.certificates[name])
		if err != nil {
			c.problemf("Cannot load the certificate %q: %v", name, err)
			loaded = before.certificates[name]
		}
		t.certificates[name] = loaded
	}
	for _, cluster := range c.plan.Clusters {
		for _, target := range cluster.Targets {
			if target.TLS == nil || target.TLS.CAFile == "" || t.authorities[target.TLS.CAFile] != nil {
				continue
			}
			path := target.TLS.CAFile
			loaded, err := loadAuthority(path, before.authorities[path])
			if err != nil {
				c.problemf("Cannot load the authorities for %s: %v", target.Service, err)
				loaded = before.authorities[path]
			}
			t.authorities[path] = loaded
		}
	}
}

func loadCertificate(spec *plan.Certificate, before *certificate) (*certificate, error) {
	c := &certificate{certPEM: spec.CertPEM, keyPEM: spec.KeyPEM}
	if spec.CertFile != "" {
		cert, certErr := os.ReadFile(spec.CertFile)
		key, keyErr := os.ReadFile(spec.KeyFile)
		if err := errors.Join(certErr, keyErr); err != nil {
			return nil, err
		}
		c.certPEM, c.keyPEM = string(cert), string(key)
	}
	if before != nil && before.certPEM == c.certPEM && before.keyPEM == c.keyPEM {
		return before, nil
	}
	var err error
	c.Certificate, err = tls.X509KeyPair([]byte(c.certPEM), []byte(c.keyPEM))
	return c, err
}

func loadAuthority(path string, before *authority) (*authority, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if before != nil && before.pem == string(text) {
		return before, nil
	}
	a := &authority{pool: x509.NewCertPool(), pem: string(text)}
	if !a.pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return a, nil
}

// maxVerified bounds the peers' certificates whose verification is remembered.
const maxVerified = 4096

// meshRoots verifies peers against one set of roots.
type meshRoots struct {
	pool *x509.CertPool

	mu sync.Mutex
	// verified has the time until which each leaf's chain holds. It spares a signature check or
	// two on every connection; the handshake still proves that the peer has the leaf's key.
	verified map[verifiedLeaf]time.Time
}

type verifiedLeaf struct {
	hash  [sha256.Size]byte
	usage x509.ExtKeyUsage
}

func newMeshRoots(roots []string) *meshRoots {
	m := &meshRoots{pool: x509.NewCertPool(), verified: map[verifiedLeaf]time.Time{}}
	m.pool.AppendCertsFromPEM([]byte(strings.Join(roots, "\n")))
	return m
}

// verify checks a peer's chain, and that its leaf has exactly one URI, which is its identity.
func (m *meshRoots) verify(chain []*x509.Certificate, usage x509.ExtKeyUsage) error {
	if len(chain) == 0 || len(chain[0].URIs) != 1 {
		return errors.New("the peer presented no certificate with one SPIFFE ID")
	}
	key := verifiedLeaf{sha256.Sum256(chain[0].Raw), usage}
	m.mu.Lock()
	until := m.verified[key]
	m.mu.Unlock()
	if time.Now().Before(until) {
		return nil
	}
	until, err := verifyChain(chain, x509.VerifyOptions{Roots: m.pool, KeyUsages: []x509.ExtKeyUsage{usage}})
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.verified) >= maxVerified {
		clear(m.verified)
	}
	m.verified[key] = until
	return nil
}

// verifyChain returns the time at which the first certificate on the way to a root ends.
func verifyChain(chain []*x509.Certificate, options x509.VerifyOptions) (time.Time, error) {
	options.Intermediates = x509.NewCertPool()
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	paths, err := chain[0].Verify(options)
	if err != nil {
		return time.Time{}, err
	}
	first := slices.MinFunc(paths[0], func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
	return first.NotAfter, nil
}

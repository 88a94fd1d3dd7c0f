package tlsconf

import (
	"crypto/x509"
	"fmt"
	"time"

	"muster/internal/security/ca"
)

const (
	issuedSource = "auto_encrypt"
	// notice is how long before its expiry a certificate is reported as a problem.
	notice = 30 * 24 * time.Hour
)

// Problems says what is wrong with the agent's certificates, or soon will be.
func (s *Store) Problems(now time.Time) (problems []string) {
	if l := s.current.Load(); l.Server && l.VerifyServerHostname && l.rpc.cert != nil {
		if err := l.rpc.cert.Leaf.VerifyHostname(ca.ServerName(l.Datacenter, l.Domain)); err != nil {
			problems = append(problems, fmt.Sprintf("other agents will not take this one for a server: %s: %v", l.rpc.certFile, err))
		}
	}
	if err := s.current.Load().grpcErr; err != nil {
		problems = append(problems, fmt.Sprintf("the default gRPC port fails every handshake: %v: mend tls.grpc, or set ports.grpc_tls to -1", err))
	}
	for _, e := range s.Expiries() {
		if e.Source != issuedSource && e.NotAfter.Sub(now) < notice {
			problems = append(problems, fmt.Sprintf("the certificate of %q in %s is valid only until %s: replace it and reload",
				e.Subject, e.Source, e.NotAfter.Format(time.RFC3339)))
		}
	}
	return problems
}

// Expiry is when one of the agent's certificates stops being valid.
type Expiry struct {
	Source    string // the file that holds it, or "auto_encrypt"
	Subject   string
	IsCA      bool
	NotBefore time.Time
	NotAfter  time.Time
}

// Expiries lists the certificates that the agent presents or trusts, each once.
func (s *Store) Expiries() []Expiry {
	var expiries []Expiry
	seen := map[string]bool{}
	add := func(source string, cert *x509.Certificate, isCA bool) {
		if !seen[string(cert.Raw)] {
			seen[string(cert.Raw)] = true
			expiries = append(expiries, Expiry{source, cert.Subject.CommonName, isCA, cert.NotBefore, cert.NotAfter})
		}
	}
	l := s.current.Load()
	for _, m := range []material{l.rpc, l.https, l.grpc} {
		if m.cert != nil {
			add(m.certFile, m.cert.Leaf, false)
		}
		for _, authority := range m.authorities {
			add(authority.file, authority.cert, true)
		}
	}
	if cert := s.issued.Load(); cert != nil {
		add(issuedSource, cert.Leaf, false)
	}
	return expiries
}

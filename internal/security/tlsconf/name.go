package tlsconf

import (
	"crypto/x509"
	"fmt"
	"slices"
	"strings"

	"muster/internal/security/ca"
)

// namesServer reports whether a certificate is made out to a datacenter's servers.
// Any domain counts, since agents that do not verify names need not agree on one.
func (l *loaded) namesServer(cert *x509.Certificate, datacenter string) bool {
	prefix := strings.ToLower(ca.ServerName(datacenter, ""))
	return cert.VerifyHostname(ca.ServerName(datacenter, l.Domain)) == nil ||
		slices.ContainsFunc(cert.DNSNames, func(name string) bool { return strings.HasPrefix(strings.ToLower(name), prefix) })
}

// HasServerName reports whether this agent's certificate is made out to its datacenter's servers.
func (s *Store) HasServerName() bool { return s.current.Load().hasServerName() }

func (l *loaded) hasServerName() bool {
	return l.rpc.cert != nil && l.namesServer(l.rpc.cert.Leaf, l.Datacenter)
}

// Verifies reports whether certificates are meant to keep anyone from the server port.
func (s *Store) Verifies() bool { return s.current.Load().verifies() }

func (l *loaded) verifies() bool { return l.RPC.VerifyIncoming || l.RPC.VerifyOutgoing }

// requireServerName checks a server's name as verify_server_hostname would. It is used where that
// setting was left out, but the servers' certificates have the name.
func (l *loaded) requireServerName(cert *x509.Certificate, datacenter string) error {
	if l.namesServer(cert, datacenter) {
		return nil
	}
	return fmt.Errorf("the servers' certificates carry the name %s, and the peer's is for %q: give a server one from `muster tls cert create -server`",
		ca.ServerName(datacenter, l.Domain), cert.DNSNames)
}

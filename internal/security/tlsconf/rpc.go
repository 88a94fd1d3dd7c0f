package tlsconf

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"

	"muster/internal/mesh/spiffe"
	"muster/internal/model"
	"muster/internal/security/ca"
)

// AcceptsTLS reports whether the server port has a certificate to present.
func (s *Store) AcceptsTLS() bool { return s.current.Load().rpc.cert != nil }

// Advertised is what gossip says of the server that is being called. It can only make a check stricter.
type Advertised struct {
	TLS   bool // it takes TLS
	Named bool // most servers of its datacenter have the server name in their certificates
}

// Outgoing returns the settings for reaching a server of a datacenter, or nil for
// plain TCP. Without verify_outgoing it still uses TLS with a server that offers
// it, which is what lets a running cluster change over one agent at a time.
func (s *Store) Outgoing(datacenter string, advertised Advertised) *tls.Config {
	l := s.current.Load()
	if !l.RPC.VerifyOutgoing && (len(l.rpc.authorities) == 0 || !advertised.TLS) {
		return nil
	}
	config := presenting(l.RPC.baseConfig(), s.identity(l.rpc))
	config.RootCAs, config.ServerName = l.rpc.roots, ca.ServerName(datacenter, l.Domain)
	if l.VerifyServerHostname {
		config.VerifyConnection = refuseServicePeer
		return config
	}
	named := advertised.Named
	if l.Server && datacenter == l.Datacenter {
		named = l.hasServerName() // the state goes to this peer, so gossip has no say
	}
	// Go cannot skip only the name, so the chain is verified here instead.
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(peer tls.ConnectionState) error {
		err := verify(peer.PeerCertificates, l.rpc.roots, "", x509.ExtKeyUsageServerAuth)
		if err == nil && named && l.verifies() {
			return l.requireServerName(peer.PeerCertificates[0], datacenter)
		}
		return err
	}
	return config
}

// Incoming returns the settings of the server port, or nil if it has no
// certificate. The handshake only proves that a peer holds the key of the
// certificate that it shows; Admit judges the certificate.
func (s *Store) Incoming() *tls.Config {
	l := s.current.Load()
	if l.rpc.cert == nil {
		return nil
	}
	config := l.RPC.baseConfig()
	config.Certificates, config.ClientAuth = []tls.Certificate{*l.rpc.cert}, tls.RequestClientCert
	config.SessionTicketsDisabled = true // connections are few and long
	return config
}

// Audience says who may speak a protocol on the server port.
type Audience int

// The zero Audience is the narrowest, so that a protocol nobody classified is closed.
const (
	Servers   Audience = iota // of this datacenter
	Agents                    // any agent of any datacenter
	Newcomers                 // agents that have no certificate yet
)

// Admit returns why a peer may not speak a protocol, if it may not. The peer is
// nil for plain TCP. Builtin are the issuers of the cluster's own authority, which vouch
// for client agents and never for a server.
func (s *Store) Admit(audience Audience, peer *tls.ConnectionState, builtin []*model.CARoot) error {
	l := s.current.Load()
	var chain []*x509.Certificate
	if peer != nil {
		chain = peer.PeerCertificates
	}
	switch {
	case audience == Newcomers && peer == nil:
		return errors.New("certificates are issued only over TLS")
	case audience == Newcomers:
		return nil
	case audience == Servers && l.VerifyServerHostname:
		return because("verify_server_hostname", l.verifyServer(chain))
	case !l.RPC.VerifyIncoming:
		return nil
	}
	roots := l.rpc.roots
	if audience == Agents && len(builtin) > 0 {
		roots = roots.Clone()
		for _, root := range builtin {
			roots.AppendCertsFromPEM([]byte(root.Cert))
		}
	}
	err := verify(chain, roots, "", x509.ExtKeyUsageClientAuth)
	if err == nil && audience == Servers && l.hasServerName() {
		return l.requireServerName(chain[0], l.Datacenter)
	}
	return because("verify_incoming", err)
}

func (l *loaded) verifyServer(chain []*x509.Certificate) error {
	return verify(chain, l.rpc.roots, ca.ServerName(l.Datacenter, l.Domain), x509.ExtKeyUsageClientAuth)
}

// verify checks a chain, and its name unless that is empty.
func verify(chain []*x509.Certificate, roots *x509.CertPool, name string, usage x509.ExtKeyUsage) error {
	if len(chain) == 0 {
		return errors.New("the peer showed no TLS certificate")
	}
	if err := refuseService(chain); err != nil {
		return err
	}
	opts := x509.VerifyOptions{DNSName: name, Roots: roots, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{usage}}
	for _, intermediate := range chain[1:] {
		opts.Intermediates.AddCert(intermediate)
	}
	_, err := chain[0].Verify(opts)
	return err
}

// refuseService keeps a service from passing for an agent or a server. The chain alone
// cannot tell them apart: client agents share the mesh's roots, and ca_file may hold them too.
func refuseService(chain []*x509.Certificate) error {
	if len(chain) > 0 && spiffe.NamesService(chain[0]) {
		return errors.New("the peer's certificate is a service's, from the mesh")
	}
	if len(chain) > 0 && spiffe.NamesPeering(chain[0]) {
		return errors.New("the peer's certificate is for cluster peering alone")
	}
	return nil
}

func refuseServicePeer(peer tls.ConnectionState) error { return refuseService(peer.PeerCertificates) }

func because(setting string, err error) error {
	if err != nil {
		return fmt.Errorf("%s is on, and %w", setting, err)
	}
	return nil
}

// Package tlsconf holds an agent's certificates, makes the TLS settings of each
// of its ports, and decides what a peer may do on the server port.
package tlsconf

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"sync/atomic"
)

// Port is the TLS settings of one port.
type Port struct {
	CAFile         string
	CAPath         string
	CertFile       string
	KeyFile        string
	MinVersion     uint16
	CipherSuites   []uint16
	VerifyIncoming bool
	VerifyOutgoing bool
}

// Options are an agent's TLS settings.
type Options struct {
	Datacenter           string
	Domain               string // without the final dot
	Server               bool
	RPC                  Port
	HTTPS                Port
	GRPC                 Port
	GRPCAutoCert         bool // gRPC may present the issued certificate
	GRPCOptional         bool // nobody asked for that port, so its files may not keep the agent from starting
	VerifyServerHostname bool
	ServerName           string // what checks expect of their targets, if they use this agent's identity
}

// Store gives each new connection the latest settings. Open ones are left alone.
type Store struct {
	current atomic.Pointer[loaded]
	issued  atomic.Pointer[tls.Certificate] // from auto_encrypt
}

// loaded is Options with the files read.
type loaded struct {
	Options
	rpc, https, grpc material
	grpcErr          error // why the optional port has no certificate
}

// New reads the files that opts names.
func New(opts Options) (*Store, error) {
	s := &Store{}
	apply, err := s.Prepare(opts)
	if err != nil {
		return nil, err
	}
	apply()
	return s, nil
}

// Prepare reads the files again, and changes nothing until apply is called.
func (s *Store) Prepare(opts Options) (apply func(), err error) {
	next := &loaded{Options: opts}
	if next.rpc, err = load(opts.RPC); err != nil {
		return nil, fmt.Errorf("TLS for RPC: %w", err)
	}
	if next.https, err = load(opts.HTTPS); err != nil {
		return nil, fmt.Errorf("TLS for HTTPS: %w", err)
	}
	if next.grpc, err = load(opts.GRPC); err != nil {
		// A reload must not take away a certificate that works.
		if now := s.current.Load(); !opts.GRPCOptional || now != nil && now.grpc.cert != nil {
			return nil, fmt.Errorf("TLS for gRPC: %w", err)
		}
		next.grpc, next.GRPCAutoCert, next.grpcErr = material{}, false, err
	}
	return func() { s.current.Store(next) }, nil
}

// SetIssued gives the agent a certificate for the ports that have none in files.
func (s *Store) SetIssued(cert *tls.Certificate) { s.issued.Store(cert) }

// identity returns the certificate to present on a port, or nil.
func (s *Store) identity(m material) *tls.Certificate {
	if m.cert != nil {
		return m.cert
	}
	return s.issued.Load()
}

func (p Port) baseConfig() *tls.Config {
	return &tls.Config{MinVersion: p.MinVersion, CipherSuites: p.CipherSuites}
}

// presenting makes a client offer its certificate whichever authorities the
// server names, so that a mismatch is reported as one.
func presenting(config *tls.Config, cert *tls.Certificate) *tls.Config {
	if cert != nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return cert, nil }
	}
	return config
}

// HTTPS returns the settings of the HTTPS listener, which follow reloads.
func (s *Store) HTTPS() *tls.Config {
	protocols := []string{"h2", "http/1.1"}
	return &tls.Config{NextProtos: protocols, GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		l := s.current.Load()
		return l.HTTPS.serverConfig(s.identity(l.https), l.https.roots, protocols)
	}}
}

// GRPC returns the settings of the gRPC port with TLS, which follow reloads.
func (s *Store) GRPC() *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		l := s.current.Load()
		cert := l.grpc.cert
		if l.GRPCAutoCert {
			cert = s.identity(l.grpc)
		}
		return l.GRPC.serverConfig(cert, l.grpc.roots, []string{"h2"})
	}}
}

func (p Port) serverConfig(cert *tls.Certificate, roots *x509.CertPool, protocols []string) (*tls.Config, error) {
	if cert == nil {
		return nil, errors.New("this agent has no certificate for this port")
	}
	config := p.baseConfig()
	config.NextProtos, config.Certificates = protocols, []tls.Certificate{*cert}
	if p.VerifyIncoming {
		config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, roots
		config.VerifyConnection = refuseServicePeer
	}
	return config, nil
}

// ForChecks returns the settings of a check that runs under this agent's identity.
func (s *Store) ForChecks() *tls.Config {
	l := s.current.Load()
	config := presenting(l.RPC.baseConfig(), s.identity(l.rpc))
	config.ServerName = l.ServerName
	if len(l.rpc.authorities) > 0 {
		config.RootCAs = l.rpc.roots
	}
	return config
}

package proxy

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	"muster/internal/mesh/intention"
	"muster/internal/mesh/plan"
	"muster/internal/mesh/spiffe"
)

// The protocols' names in ALPN.
const (
	alpnHTTP1 = "http/1.1"
	alpnHTTP2 = "h2"
)

// A caller is a service that has proved who it is.
type caller struct {
	source      intention.Source
	uri         string
	trustDomain string
	// header is the value of X-Forwarded-Client-Cert for its requests.
	header []string
}

// acceptTLS ends TLS as h says. For mutual TLS it sets the session's caller.
func (s *session) acceptTLS(c *config, h *handler) (*tls.Conn, error) {
	configure := func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		s.serverName = hello.ServerName
		own := chooseCertificate(c.trust, h.TLS.Certificates, hello)
		if own == nil {
			return nil, errors.New("the proxy has no certificate yet")
		}
		settings := tlsSettings(h.TLS.Options)
		settings.Certificates = []tls.Certificate{own.Certificate}
		settings.NextProtos = chooseProtocol(h.Protocol, hello.SupportedProtos)
		// Each connection has its own ticket keys, so a ticket would be of no use.
		settings.SessionTicketsDisabled = true
		if h.mutual() {
			settings.ClientAuth = tls.RequireAnyClientCert
			settings.VerifyConnection = func(state tls.ConnectionState) (err error) {
				s.caller, err = identify(c, state.PeerCertificates, own.Leaf)
				if denial := c.checkExport(s.caller, h.Policy); denial != nil {
					return denial
				}
				return err
			}
		}
		return settings, nil
	}
	conn := tls.Server(s.conn.socket, &tls.Config{GetConfigForClient: configure, SessionTicketsDisabled: true})
	return conn, conn.Handshake()
}

func tlsSettings(options plan.TLSOptions) *tls.Config {
	return &tls.Config{MinVersion: options.MinVersion, MaxVersion: options.MaxVersion, CipherSuites: options.CipherSuites}
}

func chooseCertificate(t *trust, names []string, hello *tls.ClientHelloInfo) *certificate {
	var first *certificate
	for _, name := range names {
		candidate := t.certificates[name]
		if candidate == nil {
			continue
		}
		if len(names) == 1 || hello.SupportsCertificate(&candidate.Certificate) == nil {
			return candidate
		}
		if first == nil {
			first = candidate
		}
	}
	return first
}

// chooseProtocol answers ALPN with what the application speaks, or not at all. It refuses nobody,
// since Consul's proxy offers h2 whatever it carries. The first bytes decide how they are read.
func chooseProtocol(protocol plan.Protocol, offered []string) []string {
	switch {
	case wantsHTTP2(protocol) && slices.Contains(offered, alpnHTTP2):
		return []string{alpnHTTP2}
	case protocol.IsHTTP() && slices.Contains(offered, alpnHTTP1):
		return []string{alpnHTTP1}
	}
	return nil
}

func wantsHTTP2(protocol plan.Protocol) bool { return protocol == plan.HTTP2 || protocol == plan.GRPC }

// identify verifies that a chain is that of a service in the mesh, or in a peer's.
func identify(c *config, chain []*x509.Certificate, own *x509.Certificate) (*caller, error) {
	if len(chain) == 0 || len(chain[0].URIs) != 1 {
		return nil, errors.New("the caller presented no certificate with one SPIFFE ID")
	}
	uri := chain[0].URIs[0]
	id, err := spiffe.ParseService(uri.String())
	if err != nil {
		return nil, err
	}
	peer, roots, err := c.originOf(id.TrustDomain)
	if err != nil {
		return nil, err
	}
	if err := roots.verify(chain, x509.ExtKeyUsageClientAuth); err != nil {
		return nil, err
	}
	header := fmt.Sprintf("Hash=%x;URI=%s", sha256.Sum256(chain[0].Raw), quoteElement(uri.String()))
	if len(own.URIs) > 0 {
		header = "By=" + quoteElement(own.URIs[0].String()) + ";" + header
	}
	return &caller{source: intention.Source{Name: id.Name, Peer: peer}, uri: uri.String(), trustDomain: id.TrustDomain, header: []string{header}}, nil
}

// quoteElement keeps a service's name from adding elements to X-Forwarded-Client-Cert.
func quoteElement(value string) string {
	if strings.ContainsAny(value, ",;=") {
		return `"` + value + `"` // a URI holds no quotation mark
	}
	return value
}

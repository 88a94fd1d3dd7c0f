package proxy

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"muster/internal/mesh/plan"
)

// A connectError says that nothing was sent to an endpoint, so that another may be tried.
type connectError struct{ err error }

func (e connectError) Error() string { return e.err.Error() }
func (e connectError) Unwrap() error { return e.err }

// dial connects to the endpoint, and offers it one protocol by ALPN unless that is empty.
func (e *endpoint) dial(ctx context.Context, timeout time.Duration, protocol string) (stream, error) {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	conn, err := new(net.Dialer).DialContext(ctx, e.network, e.address)
	if err != nil {
		return stream{}, connectError{err}
	}
	s := plainStream(conn)
	if e.tls == nil {
		return s, nil
	}
	trusted := e.proxy.config.Load().trust
	trusted.closeWithPeer(e.tls.Peer, s)
	if s.Conn, err = startTLS(ctx, s.socket, trusted, e.tls, protocol); err != nil {
		s.reset()
		return stream{}, connectError{fmt.Errorf("TLS with %s: %w", e.address, err)}
	}
	return s, nil
}

func startTLS(ctx context.Context, conn net.Conn, t *trust, spec *plan.ClientTLS, protocol string) (net.Conn, error) {
	settings, err := clientTLS(t, spec, protocol)
	if err == nil && spec.Through != nil {
		conn, err = startTLS(ctx, conn, t, spec.Through, "")
	}
	if err != nil {
		return nil, err
	}
	secure := tls.Client(conn, settings)
	return secure, secure.HandshakeContext(ctx)
}

func clientTLS(t *trust, spec *plan.ClientTLS, protocol string) (*tls.Config, error) {
	settings := tlsSettings(spec.Options)
	settings.ServerName = spec.SNI
	if protocol != "" {
		settings.NextProtos = []string{protocol}
	}
	if spec.Certificate != "" {
		own := t.certificates[spec.Certificate]
		if own == nil {
			return nil, fmt.Errorf("the proxy has no certificate for %q yet", spec.Certificate)
		}
		// Unlike Certificates, this presents it whichever authorities the peer names.
		settings.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return &own.Certificate, nil
		}
	}
	// crypto/tls would insist on a host name, so VerifyConnection does all the verifying.
	settings.InsecureSkipVerify = true
	settings.VerifyConnection = func(state tls.ConnectionState) error {
		if spec.CAFile != "" {
			return verifyOutsider(t.authorities[spec.CAFile], spec, state.PeerCertificates)
		}
		if spec.Peer != "" {
			return t.verifyPeerService(spec, state.PeerCertificates)
		}
		return verifyService(t.mesh, spec.Identities, state.PeerCertificates)
	}
	return settings, nil
}

func verifyService(roots *meshRoots, identities []string, chain []*x509.Certificate) error {
	if err := roots.verify(chain, x509.ExtKeyUsageServerAuth); err != nil {
		return err
	}
	// Case counts: ACLs grant certificates by exact name, so "DB" must not pass for "db".
	found := chain[0].URIs[0].String()
	if !slices.Contains(identities, found) {
		return fmt.Errorf("the peer is %s, not %s", found, strings.Join(identities, " or "))
	}
	return nil
}

func verifyOutsider(roots *authority, spec *plan.ClientTLS, chain []*x509.Certificate) error {
	if roots == nil {
		return fmt.Errorf("the proxy could not load %s", spec.CAFile)
	}
	_, err := verifyChain(chain, x509.VerifyOptions{Roots: roots.pool, DNSName: spec.SNI})
	return err
}

package autoencrypt

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	mathrand "math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/security/ca"
	"muster/internal/view"
)

// Client keeps one agent supplied with a certificate. Its key never leaves memory.
type Client struct {
	Node     string
	DNSNames []string // besides localhost
	IPs      []netip.Addr
	Token    func() string
	// GossipKeys returns the keyring, with the primary key first.
	GossipKeys func() [][]byte
	Router     *rpc.Router
	Install    func(*tls.Certificate)
	Logger     *slog.Logger
}

// Run gets a certificate, and another whenever that one is due, until ctx ends.
func (c Client) Run(ctx context.Context) {
	// The first failure usually only means that gossip has not found a server yet, so
	// it is not logged and its pause is short.
	backoff := pace.Backoff{First: 50 * time.Millisecond, Max: 5 * time.Second, Jitter: 2}
	failedBefore := false
	for ctx.Err() == nil {
		cert, rootID, err := c.request(ctx)
		if err == nil {
			c.Install(cert)
			c.Logger.Info("got a certificate from the servers", "expires", cert.Leaf.NotAfter)
			if err = c.waitUntilDue(ctx, cert.Leaf, rootID); err == nil {
				backoff.Reset()
				failedBefore = false
				continue
			}
		}
		if ctx.Err() == nil && failedBefore {
			c.Logger.Warn("cannot get a working certificate from the servers", "error", err)
		}
		failedBefore = true
		pace.Sleep(ctx, backoff.Next())
	}
}

func (c Client) request(ctx context.Context) (_ *tls.Certificate, rootID string, _ error) {
	key, keyPEM, err := ca.NewKey()
	if err != nil {
		return nil, "", err
	}
	template := &x509.CertificateRequest{
		DNSNames:    append([]string{"localhost"}, c.DNSNames...),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
	}
	for _, ip := range c.IPs {
		template.IPAddresses = append(template.IPAddresses, ip.AsSlice())
	}
	csr, err := x509.CreateCertificateRequest(rand.Reader, template, key)
	if err != nil {
		return nil, "", err
	}
	request := op.CertificateRequest{Node: c.Node, CSR: csr}
	if keys := c.GossipKeys(); len(keys) > 0 {
		request.Proof = prove(keys[0], csr)
	}
	issued, err := ask(ctx, c.Router, question{c.Token(), request})
	if err != nil {
		return nil, "", err
	}
	pair, err := tls.X509KeyPair([]byte(issued.PEM), []byte(keyPEM))
	return &pair, issued.RootID, err
}

// waitUntilDue returns nil once the certificate has used up most of its life. It
// returns early, with the reason, if the certificate may have stopped working: its
// root went with a restore, or the servers were rebuilt and now refuse it.
func (c Client) waitUntilDue(ctx context.Context, cert *x509.Certificate, rootID string) error {
	// The spread keeps agents that started together from renewing together, and the
	// floor keeps a wrong clock from making this a busy loop.
	life := max(time.Until(cert.NotAfter), time.Second)
	ctx, cancel := context.WithTimeout(ctx, life/2+mathrand.N(life/4))
	defer cancel()

	follower := view.Follower[op.None, model.CARoots]{Router: c.Router, Read: op.ListCARoots, Mode: rpc.Stale}
	var have rpc.Version
	for {
		roots, err := follower.Next(ctx, have)
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil:
			return err
		case !slices.ContainsFunc(roots.Value, func(root *model.CARoot) bool { return root.ID == rootID }):
			return errors.New("the root that signed the certificate is not among the servers' roots")
		}
		have = roots.Version
	}
}

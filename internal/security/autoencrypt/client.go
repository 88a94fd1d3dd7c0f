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
	"time"

	"muster/internal/lib/pace"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/security/ca"
	"muster/internal/view"
)

// Names are what an agent's certificate is made out to.
type Names struct {
	Node     string
	DNSNames []string // besides localhost
	IPs      []netip.Addr
}

// NewRequest makes a key, in PEM, and a request for its certificate.
func (n Names) NewRequest() (request op.CertificateRequest, keyPEM string, _ error) {
	key, keyPEM, err := ca.NewKey()
	if err != nil {
		return request, "", err
	}
	template := &x509.CertificateRequest{
		DNSNames:    append([]string{"localhost"}, n.DNSNames...),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
	}
	for _, ip := range n.IPs {
		template.IPAddresses = append(template.IPAddresses, ip.AsSlice())
	}
	csr, err := x509.CreateCertificateRequest(rand.Reader, template, key)
	return op.CertificateRequest{Node: n.Node, CSR: csr}, keyPEM, err
}

// Issued is a certificate with its key.
type Issued struct {
	op.Certificate
	KeyPEM string
}

// Pair parses the two.
func (i Issued) Pair() (*tls.Certificate, error) {
	pair, err := tls.X509KeyPair([]byte(i.PEM), []byte(i.KeyPEM))
	return &pair, err
}

// Client keeps one agent supplied with a certificate.
type Client struct {
	Names
	Token func() string
	// GossipKeys returns the keyring, with the primary key first.
	GossipKeys func() [][]byte
	Router     *rpc.Router
	Install    func(*tls.Certificate)
	Logger     *slog.Logger

	// Keeper is set for auto_config. Without one, the key never leaves memory.
	Keeper Keeper
}

// A Keeper holds an agent's certificate across restarts.
type Keeper interface {
	Held() Issued
	Keep(Issued)
	// Reintroduce gets a certificate by other means, when the servers deny a renewal.
	Reintroduce(context.Context) (Issued, error)
}

// Run gets a certificate, and another whenever that one is due, until ctx ends.
func (c Client) Run(ctx context.Context) {
	// The first failure usually only means that gossip has not found a server yet, so
	// it is not logged and its pause is short.
	backoff := pace.Backoff{First: 50 * time.Millisecond, Max: 5 * time.Second, Jitter: 2}
	failedBefore := false
	if c.Keeper != nil {
		_ = c.use(ctx, c.Keeper.Held()) // the loop replaces it, and reports what is wrong
	}
	for ctx.Err() == nil {
		issued, err := c.renew(ctx)
		if err == nil {
			err = c.use(ctx, issued)
		}
		if err == nil {
			backoff.Reset()
			failedBefore = false
			continue
		}
		if ctx.Err() == nil && failedBefore {
			c.Logger.Warn("cannot get a working certificate from the servers", "error", err)
		}
		failedBefore = true
		pace.Sleep(ctx, backoff.Next())
	}
}

// use installs a certificate, and returns as waitUntilDue does.
func (c Client) use(ctx context.Context, issued Issued) error {
	pair, err := issued.Pair()
	if err != nil {
		return err
	}
	c.Install(pair)
	c.Logger.Info("got a certificate from the servers", "expires", pair.Leaf.NotAfter)
	return c.waitUntilDue(ctx, pair.Leaf, issued.RootID)
}

func (c Client) renew(ctx context.Context) (Issued, error) {
	issued, err := c.request(ctx)
	switch {
	case c.Keeper == nil:
	case errors.Is(err, model.ErrDenied):
		return c.Keeper.Reintroduce(ctx)
	case err == nil:
		c.Keeper.Keep(issued)
	}
	return issued, err
}

func (c Client) request(ctx context.Context) (Issued, error) {
	request, keyPEM, err := c.NewRequest()
	if err != nil {
		return Issued{}, err
	}
	if keys := c.GossipKeys(); len(keys) > 0 {
		request.Proof = prove(keys[0], request.CSR)
	}
	conn, err := c.Router.Dial(ctx, Protocol)
	if err != nil {
		return Issued{}, err
	}
	cert, err := Ask[op.Certificate](ctx, conn, c.Token(), request)
	return Issued{cert, keyPEM}, err
}

// rotationSpread is the time over which agents move to a new root.
const rotationSpread = 5 * time.Second

// waitUntilDue returns nil once the certificate has used up most of its life, or its
// root has been replaced. It returns early, with the reason, if the certificate may have
// stopped working: its root went with a restore, or the servers were rebuilt and refuse it.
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
		case roots.Value.Find(rootID) == nil:
			return errors.New("the root that signed the certificate is not among the servers' roots")
		case !roots.Value.Find(rootID).Active:
			pace.Sleep(ctx, mathrand.N(rotationSpread))
			return nil
		}
		have = roots.Version
	}
}

package authority

import (
	"context"
	"crypto/x509"
	"fmt"
	"net/url"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"

	"muster/internal/lib/pace"
	"muster/internal/mesh/spiffe"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/security/ca"
	"muster/internal/state"
)

// setupWait is how long a request waits for a new leader to set the authority up.
const setupWait = 3 * time.Second

// ready returns the authority, or says why there is none.
func (a *Authority) ready(ctx context.Context) (*opened, error) {
	if current, err := a.open(); current != nil || err != nil {
		return current, err
	}
	if err := a.requireLevel(); err != nil {
		return nil, err
	}
	watch := a.Store.Watch(state.CARootsTopic())
	defer watch.Close()
	if a.Store.Snapshot().MeshCA() == nil && a.Status().UpkeepError == "" {
		pace.Doze(ctx, setupWait, watch.C)
	}
	current, err := a.open()
	if current != nil || err != nil {
		return current, err
	}
	if cause := a.Status().UpkeepError; cause != "" {
		return nil, model.ErrFailed.Errorf("the certificate authority is not set up: %s", cause)
	}
	return nil, model.ErrFailed.Errorf("the certificate authority is not set up yet")
}

func (a *Authority) requireLevel() error {
	if a.Store.Snapshot().Level() < 2 {
		return model.ErrUnsupported.Errorf("the mesh's certificates are not available until every server is upgraded")
	}
	return nil
}

// SignService issues a service's certificate. The caller has checked the right to it.
func (a *Authority) SignService(ctx context.Context, q op.LeafRequest) (none op.Certificate, _ error) {
	if err := spiffe.ValidateName(q.Service); err != nil {
		return none, err
	}
	current, err := a.ready(ctx)
	if err != nil {
		return none, err
	}
	if err := current.provider.limits.enter(ctx, q.Accessor); err != nil {
		metrics.IncrCounter([]string{"mesh", "ca", "limited"}, 1)
		return none, err
	}
	defer current.provider.limits.leave()
	request, err := ca.ParseRequest(q.CSR)
	if err != nil {
		return none, err
	}
	hosts, err := a.names.gatewayNames(a.Store.Snapshot(), q)
	if err != nil {
		return none, err
	}
	// It has no subject, since some programs take that for a host name.
	id := spiffe.Service{TrustDomain: current.Roots.TrustDomain(), Datacenter: a.Datacenter, Name: q.Service}
	cert, err := a.sign(ctx, current, ca.LeafSpec{URI: id.URL(), DNSNames: hosts}, request)
	if err != nil {
		return none, err
	}
	cert.PEM += current.Roots.Active().ConsulBridge
	return cert, nil
}

// SignAgent issues a client agent's certificate. The caller has checked the right to it.
func (a *Authority) SignAgent(ctx context.Context, q op.CertificateRequest) (none op.Certificate, _ error) {
	if err := model.ValidateNodeName(q.Node); err != nil {
		return none, err
	}
	request, err := ca.ParseRequest(q.CSR)
	if err != nil {
		return none, err
	}
	hosts, err := a.names.agentNames(a.Store.Snapshot(), q.Node, request.DNSNames)
	if err != nil {
		return none, err
	}
	// Programs take the subject for a host name if there is no other.
	if len(hosts) == 0 {
		hosts = []string{"localhost"}
	}
	// Escaped, a node's name cannot be read as a URI.
	spec := ca.LeafSpec{CommonName: url.QueryEscape(q.Node), DNSNames: hosts, IPs: request.IPAddresses}
	current, err := a.open()
	if err != nil {
		return none, err
	}
	if current == nil {
		return a.signAsInterim(spec, request)
	}
	if err := a.reserveDomains(ctx, current, hosts); err != nil {
		return none, err
	}
	cert, err := a.sign(ctx, current, spec, request)
	if err != nil {
		return none, err
	}
	for _, root := range current.Roots {
		cert.PEM += root.AgentBridge
	}
	return cert, nil
}

func (a *Authority) sign(ctx context.Context, current *opened, spec ca.LeafSpec, request *x509.CertificateRequest) (op.Certificate, error) {
	spec.TTL = current.provider.settings.LeafCertTTL
	cert, err := current.provider.SignLeaf(ctx, current.Signer, spec, request)
	if err != nil {
		// The request may be at fault, so the authority's health is judged by a test of its own.
		metrics.IncrCounter([]string{"mesh", "ca", "failed"}, 1)
		a.suspect.Store(true)
		pace.Nudge(a.wake)
		return op.Certificate{}, model.ErrFailed.Errorf("the certificate authority cannot sign: %w", err)
	}
	return op.Certificate{PEM: cert + current.chain, RootID: current.Roots.Active().ID}, nil
}

// SignIntermediate certifies a secondary datacenter's signing key.
func (a *Authority) SignIntermediate(ctx context.Context, csr []byte) (none op.Certificate, _ error) {
	if a.Primary != "" {
		return none, model.ErrFailed.Errorf("the datacenters disagree on primary_datacenter: %q takes it to be %q", a.Datacenter, a.Primary)
	}
	request, err := ca.ParseRequest(csr)
	if err != nil {
		return none, err
	}
	current, err := a.ready(ctx)
	if err != nil {
		return none, err
	}
	if current.Root.Cert == "" {
		return none, model.ErrFailed.Errorf("%s was a secondary datacenter, and has no root of its own yet: run `muster connect ca set-config` there", a.Datacenter)
	}
	root := current.Roots.Active()
	cert, err := current.provider.SignIntermediate(ctx, current.Root, root.TrustDomain, request)
	if err != nil {
		return none, model.ErrFailed.Errorf("the certificate authority cannot sign: %w", err)
	}
	return op.Certificate{PEM: cert, RootID: root.ID}, nil
}

// test signs a leaf whose key is then dropped, and verifies it against each root alone.
func test(ctx context.Context, provider *configured, record *state.MeshCA, roots ...*model.CARoot) error {
	key, _, err := ca.NewKey()
	if err != nil {
		return err
	}
	request, err := ca.NewRequest(&x509.CertificateRequest{}, key)
	if err != nil {
		return err
	}
	id := spiffe.Service{TrustDomain: record.Roots.TrustDomain(), Datacenter: "none", Name: "self-test"}
	leaf, err := provider.SignLeaf(ctx, record.Signer, ca.LeafSpec{URI: id.URL(), TTL: time.Minute}, request)
	if err != nil {
		return err
	}
	chain, err := chainOf(record)
	if err != nil {
		return err
	}
	certs, err := ca.ParseCerts(leaf)
	if err != nil {
		return err
	}
	for _, root := range roots {
		opts := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
		opts.Roots.AppendCertsFromPEM([]byte(root.Cert))
		opts.Intermediates.AppendCertsFromPEM([]byte(chain))
		for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
			opts.KeyUsages = []x509.ExtKeyUsage{usage}
			if _, err := certs[0].Verify(opts); err != nil {
				return fmt.Errorf("a leaf is refused by a peer that trusts only root %s: %w", root.ID, err)
			}
		}
	}
	return nil
}

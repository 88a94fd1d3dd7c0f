package authority

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/security/ca"
	"muster/internal/state"
)

type object = map[string]any

// A fixture is one datacenter's authority, whose upkeep the test runs by hand.
type fixture struct {
	*Authority
	t *testing.T
}

// atLevelOne returns an authority whose servers are not all upgraded.
func atLevelOne(t *testing.T, datacenter string) fixture {
	store := state.NewStore()
	return fixture{t: t, Authority: New(Options{
		Store: store, Proposer: &state.Direct{Store: store}, Logger: testutil.Logger(t),
		Files:      model.CAConfig{Provider: "consul", Settings: "{}", FromFiles: true},
		Datacenter: datacenter, Domains: []string{"consul"}, ReplicationToken: func() string { return "" },
	})}
}

func (f fixture) upgrade() fixture {
	_, err := state.RaiseLevel.Submit(f.t.Context(), f.Proposer, 2)
	require.NoError(f.t, err)
	return f
}

func (f fixture) keepUp() fixture {
	f.t.Helper()
	require.NoError(f.t, f.upkeep(f.t.Context()))
	return f
}

func newPrimary(t *testing.T) fixture { return atLevelOne(t, "dc1").upgrade().keepUp() }

// link carries a secondary's requests to a primary, unless it has an error to give.
type link struct {
	primary    fixture
	down, deny error
}

func (l *link) Do(ctx context.Context, info op.Info, request rpc.Request) (rpc.Reply, error) {
	switch {
	case l.down != nil:
		return rpc.Reply{}, l.down
	case info.Name == op.ListMeshRoots.Name:
		return rpc.Reply{Body: l.primary.roots()}, nil
	case l.deny != nil:
		return rpc.Reply{}, l.deny
	}
	cert, err := l.primary.SignIntermediate(ctx, request.Body.([]byte))
	return rpc.Reply{Body: cert}, err
}

func newSecondary(primary fixture) (fixture, *link) {
	f, l := atLevelOne(primary.t, "dc2").upgrade(), &link{primary: primary}
	f.Primary, f.Router = "dc1", l
	return f, l
}

func (f fixture) roots() model.CARoots { return f.Store.Snapshot().MeshRoots() }

func (f fixture) trySet(settings object, force bool) error {
	encoded, err := json.Marshal(settings)
	require.NoError(f.t, err)
	return f.SetConfig(f.t.Context(), op.CAConfigChange{Provider: "consul", Settings: string(encoded), Force: force})
}

func (f fixture) set(settings object) {
	f.t.Helper()
	require.NoError(f.t, f.trySet(settings, false))
}

// rotate gives the authority a new key, and so a new root.
func (f fixture) rotate() {
	f.t.Helper()
	f.set(object{"PrivateKey": newKeyPEM(f.t)})
}

func newKeyPEM(t *testing.T) string {
	_, keyPEM, err := ca.NewKey()
	require.NoError(t, err)
	return keyPEM
}

func newCSR(t *testing.T, template x509.CertificateRequest) []byte {
	key, _, err := ca.NewKey()
	require.NoError(t, err)
	request, err := ca.NewRequest(&template, key)
	require.NoError(t, err)
	return request.Raw
}

func (f fixture) tryLeaf(service string, hosts ...string) (op.Certificate, error) {
	return f.SignService(f.t.Context(), op.LeafRequest{Service: service, DNSNames: hosts, CSR: newCSR(f.t, x509.CertificateRequest{})})
}

func (f fixture) leaf(service string, hosts ...string) op.Certificate {
	f.t.Helper()
	cert, err := f.tryLeaf(service, hosts...)
	require.NoError(f.t, err)
	return cert
}

func (f fixture) agent(node string, names x509.CertificateRequest) op.Certificate {
	f.t.Helper()
	cert, err := f.SignAgent(f.t.Context(), op.CertificateRequest{Node: node, CSR: newCSR(f.t, names)})
	require.NoError(f.t, err)
	return cert
}

func parse(t *testing.T, text string) *x509.Certificate {
	t.Helper()
	certs, err := ca.ParseCerts(text)
	require.NoError(t, err)
	return certs[0]
}

// verify checks a certificate as a peer does that trusts only the given roots.
func verify(t *testing.T, cert op.Certificate, roots model.CARoots, usage x509.ExtKeyUsage) error {
	opts := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{usage}}
	opts.Roots.AppendCertsFromPEM([]byte(roots.PEM()))
	opts.Intermediates.AppendCertsFromPEM([]byte(cert.PEM))
	_, err := parse(t, cert.PEM).Verify(opts)
	return err
}

func accepted(t *testing.T, cert op.Certificate, roots model.CARoots) bool {
	return verify(t, cert, roots, x509.ExtKeyUsageClientAuth) == nil && verify(t, cert, roots, x509.ExtKeyUsageServerAuth) == nil
}

// edit changes the stored authority, as the passing of time would.
func (f fixture) edit(change func(*state.MeshCA)) {
	record := *f.Store.Snapshot().MeshCA()
	record.Roots = cloneRoots(record.Roots)
	change(&record)
	_, err := state.SetMeshCA.Submit(f.t.Context(), f.Proposer, record)
	require.NoError(f.t, err)
}

package authority

import (
	"context"
	"crypto/x509"
	"fmt"
	"time"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/security/ca"
	"muster/internal/state"
)

// keepInterimRoot makes the interim authority's first root, and another whenever the last
// is three quarters spent. Agents then get certificates while some server runs release
// 0.1.0, or before Vault or the primary datacenter has first answered.
func (a *Authority) keepInterimRoot(ctx context.Context) error {
	change := state.CARootChange{Now: time.Now()}
	if active, _ := a.Store.Snapshot().ActiveCARoot(); active != nil {
		if spent(active.NotBefore, active.NotAfter) <= 0.75 {
			return nil
		}
		change.Replaces = active.ID
	}
	settings, _, err := ca.ParseSettings(a.Files.Provider, a.Files.Settings)
	if err != nil {
		return err
	}
	name, trustDomain := rootNames[ca.BuiltInProvider], a.newTrustDomain()
	root, err := ca.NewRoot(ca.RootSpec{CommonName: name, TTL: settings.RootCertTTL, TrustDomain: trustDomain})
	if err != nil {
		return err
	}
	change.Key = root.KeyPEM
	change.Root = model.CARoot{
		ID: ca.ColonHex(root.Cert.SubjectKeyId), Name: name, TrustDomain: trustDomain,
		Cert: root.CertPEM, NotBefore: root.Cert.NotBefore, NotAfter: root.Cert.NotAfter,
	}
	activated, err := state.ActivateCARoot.Submit(ctx, a.Proposer, change)
	if activated {
		a.Logger.Info("made a root certificate for agents", "id", change.Root.ID, "expires", change.Root.NotAfter)
	}
	return err
}

func (a *Authority) loadInterim() (*ca.Authority, *model.CARoot, error) {
	root, key := a.Store.Snapshot().ActiveCARoot()
	if root == nil || key == "" {
		return nil, nil, model.ErrFailed.Errorf("the certificate authority has no root yet")
	}
	interim, err := ca.Load(root.Cert, key)
	if err != nil {
		return nil, nil, fmt.Errorf("load root %s: %w", root.ID, err)
	}
	return interim, root, nil
}

func (a *Authority) signAsInterim(spec ca.LeafSpec, request *x509.CertificateRequest) (none op.Certificate, _ error) {
	interim, root, err := a.loadInterim()
	if err != nil {
		return none, err
	}
	settings, _, err := ca.ParseSettings(a.Files.Provider, a.Files.Settings)
	if err != nil {
		return none, err
	}
	spec.TTL = settings.LeafCertTTL
	cert, err := interim.Issue(spec, request.PublicKey)
	return op.Certificate{PEM: cert, RootID: root.ID}, err
}

// bridgeFromInterim has the interim root sign the first of the mesh, for TLS servers only.
// A program that saved the interim root can then still verify an agent's HTTPS port.
func (c *change) bridgeFromInterim() {
	interim, _, err := c.loadInterim()
	if err != nil {
		return // most clusters never had one
	}
	root := c.next.Roots.Active()
	bundle, err := ca.ParseCerts(root.Cert)
	if err == nil {
		root.AgentBridge, err = interim.CrossSign(bundle[len(bundle)-1], x509.ExtKeyUsageServerAuth)
	}
	if err != nil {
		c.Logger.Warn("programs that saved the agents' earlier root must fetch the new one", "error", err)
	}
}

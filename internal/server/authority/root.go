package authority

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"muster/internal/model"
	"muster/internal/security/ca"
)

// maxRoots bounds the list that every proxy holds.
const maxRoots = 32

// keepRoot is the primary datacenter's part of a change.
func (c *change) keepRoot(ctx context.Context) error {
	c.dropRetiredRoots()
	if c.needsRoot(ctx) {
		if err := c.takeRoot(ctx); err != nil {
			return err
		}
	}
	if c.next.Root.Cert == "" {
		return nil // see needsRoot
	}
	if c.provider.settings.Provider == ca.BuiltInProvider {
		c.next.Signer = c.next.Root // both keys would be in one record, so an intermediate protects nothing
		return nil
	}
	if c.next.Root == c.old.Root && !c.needsIntermediate(ctx) {
		return nil
	}
	return c.newIntermediate(ctx, func(request *x509.CertificateRequest) (string, error) {
		return c.provider.SignIntermediate(ctx, c.next.Root, c.next.Roots.TrustDomain(), request)
	})
}

func (c *change) dropRetiredRoots() {
	c.next.Roots = slices.DeleteFunc(c.next.Roots, func(root *model.CARoot) bool {
		return !root.TrustedUntil.IsZero() && time.Now().After(root.TrustedUntil)
	})
	if len(c.next.Roots) == 1 {
		c.next.Roots[0].CrossSigned = ""
	}
}

func (c *change) needsRoot(ctx context.Context) bool {
	settings := c.provider.settings
	switch {
	case c.was == nil || !c.was.SameRoot(settings):
		return true
	case c.old.Root.Cert == "":
		// This was a secondary datacenter. One server that lacks primary_datacenter must not
		// take it out of the mesh, so its intermediate serves for as long as it can.
		return c.requested || c.needsIntermediate(ctx)
	case settings.Provider == ca.VaultProvider:
		return c.requested // it may have been replaced there
	}
	root := c.old.Roots.Active()
	return settings.RootCert == "" && spent(root.NotBefore, root.NotAfter) > 0.75
}

// takeRoot makes the provider's root the active one.
func (c *change) takeRoot(ctx context.Context) error {
	trustDomain := cmp.Or(c.old.Roots.TrustDomain(), c.newTrustDomain())
	credential, err := c.provider.Root(ctx, trustDomain)
	if err != nil {
		return err
	}
	bundle, err := ca.ParseCerts(credential.Cert)
	if err != nil {
		return fmt.Errorf("the provider's root: %w", err)
	}
	credential.Cert = ca.EncodeCerts(bundle...) // all may read it, and the text might also hold a key
	c.next.Root = credential

	root := newRoot(bundle, rootNames[c.next.Config.Provider], trustDomain)
	before := c.old.Roots.Active()
	if before != nil && before.ID == root.ID {
		return nil
	}
	if listed := c.next.Roots.Find(root.ID); listed != nil {
		root = listed // with the intermediates that its leaves still use
	} else if len(c.next.Roots) >= maxRoots {
		return model.ErrInvalid.Errorf("the mesh trusts %d roots, which is the limit: each is dropped twice LeafCertTTL after it was replaced", maxRoots)
	}
	root.CrossSigned, root.ConsulBridge = "", ""
	if before != nil && !c.force && c.old.Root.Cert != "" && time.Now().Before(before.NotAfter) {
		if root.CrossSigned, err = c.crossSign(ctx, bundle[len(bundle)-1]); err != nil {
			return adviseForce(err)
		}
		c.previous = before
	}
	c.extendConsulBridge(before, root)
	c.activate(root)
	return nil
}

func newRoot(bundle []*x509.Certificate, name, trustDomain string) *model.CARoot {
	digest := sha256.Sum256(bundle[0].Raw)
	return &model.CARoot{
		ID: ca.ColonHex(digest[:20]), Name: name, TrustDomain: trustDomain,
		Cert: ca.EncodeCerts(bundle...), NotBefore: bundle[0].NotBefore, NotAfter: bundle[0].NotAfter,
	}
}

// rootNames are Consul's.
var rootNames = map[string]string{ca.BuiltInProvider: "Consul CA Root Cert", ca.VaultProvider: "Vault CA Root Cert"}

// newTrustDomain keeps the one that the interim authority has shown.
func (a *Authority) newTrustDomain() string {
	return cmp.Or(model.CARoots(a.Store.Snapshot().CARoots()).TrustDomain(), cmp.Or(a.ClusterID, uuid.NewString())+".consul")
}

// crossSign has the old provider vouch for the new root.
func (c *change) crossSign(ctx context.Context, root *x509.Certificate) (string, error) {
	current, err := c.open()
	if err != nil {
		return "", err
	}
	if current == nil {
		return "", model.ErrConflict.Errorf("a restore has removed the certificate authority")
	}
	return current.provider.CrossSign(ctx, c.old.Root, root)
}

func adviseForce(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the present root cannot cross-sign the new one: %w. With ForceWithoutCrossSigning the root is changed anyway, "+
		"and new connections may fail until each proxy has heard of it", err)
}

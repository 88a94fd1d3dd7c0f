package authority

import (
	"context"
	"crypto/x509"
	"regexp"
	"slices"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/security/ca"
)

const maxConsulCertBytes = 32 << 10

var consulTrustDomain = regexp.MustCompile(`^[a-z0-9-]{1,63}\.consul$`)

// TrustConsul replaces the roots of Consul's that the mesh trusts. They vouch for services
// only: see AgentIssuers.
func (a *Authority) TrustConsul(ctx context.Context, q op.ConsulTrust) error {
	if a.Primary != "" {
		return model.ErrInvalid.Errorf("the mesh's roots are set in the primary datacenter, %s, and the others follow", a.Primary)
	}
	if _, err := a.ready(ctx); err != nil {
		return err
	}
	if err := a.lock(ctx); err != nil {
		return err
	}
	defer a.unlock()
	record := a.Store.Snapshot().MeshCA()
	if record == nil {
		return model.ErrConflict.Errorf("a restore has removed the certificate authority")
	}
	c, err := a.newChange(record.Config, nil)
	if err != nil {
		return err
	}
	c.next.Roots = slices.DeleteFunc(c.next.Roots, (*model.CARoot).Foreign)
	if len(q.Roots) == 0 {
		for _, root := range c.next.Roots {
			root.ConsulBridge = ""
		}
	} else if err := c.addConsul(q); err != nil {
		return err
	}
	if err := c.store(ctx); err != nil {
		return err
	}
	a.Logger.Info("set the roots of Consul's that the mesh trusts", "roots", len(q.Roots), "trust_domain", c.next.Roots.TrustDomain())
	return nil
}

func (c *change) addConsul(q op.ConsulTrust) error {
	if err := c.takeTrustDomain(q); err != nil {
		return err
	}
	theirs := x509.NewCertPool()
	for _, text := range q.Roots {
		bundle, err := parseAuthority("root", text)
		if err != nil {
			return err
		}
		theirs.AddCert(bundle[0])
		root := newRoot(bundle, "Root of the Consul cluster", q.TrustDomain)
		if c.next.Roots.Find(root.ID) == nil {
			c.next.Roots = append(c.next.Roots, root)
		}
		if len(c.next.Roots) > maxRoots {
			return model.ErrInvalid.Errorf("with Consul's, the mesh would trust more than %d roots, which is the limit", maxRoots)
		}
	}
	if q.Bridge == "" {
		return nil
	}
	return c.setConsulBridge(q.Bridge, theirs)
}

// takeTrustDomain gives both meshes one trust domain, since proxies accept no other.
func (c *change) takeTrustDomain(q op.ConsulTrust) error {
	if !consulTrustDomain.MatchString(q.TrustDomain) {
		return model.ErrInvalid.Errorf("Invalid TrustDomain %.100q: it must be CLUSTER-ID.consul", q.TrustDomain)
	}
	if own := c.next.Roots.TrustDomain(); own != q.TrustDomain && !q.ChangeTrustDomain {
		return model.ErrInvalid.Errorf("Consul's trust domain is %s, and Muster's is %s. With -change-trust-domain Muster takes Consul's, "+
			"and services that already use Muster's mesh refuse new connections until their certificates are renewed", q.TrustDomain, own)
	}
	for _, root := range c.next.Roots {
		root.TrustDomain = q.TrustDomain
	}
	return nil
}

func (c *change) setConsulBridge(text string, theirs *x509.CertPool) error {
	bridge, err := parseAuthority("Bridge", text)
	if err != nil {
		return err
	}
	active := c.next.Roots.Active()
	own, err := ca.ParseCerts(active.Cert)
	if err != nil {
		return err
	}
	if !slices.Equal(bridge[0].RawSubjectPublicKeyInfo, own[0].RawSubjectPublicKeyInfo) || !slices.Equal(bridge[0].RawSubject, own[0].RawSubject) {
		return model.ErrInvalid.Errorf("Invalid Bridge: it is not the active root, which may have changed meanwhile")
	}
	if _, err := bridge[0].Verify(x509.VerifyOptions{Roots: theirs}); err != nil {
		return model.ErrInvalid.Errorf("Invalid Bridge: %w", err)
	}
	active.ConsulBridge = ca.EncodeCerts(bridge[0])
	return nil
}

func parseAuthority(field, text string) ([]*x509.Certificate, error) {
	if len(text) > maxConsulCertBytes {
		return nil, model.ErrInvalid.Errorf("Invalid %s: it has %d bytes, and the limit is %d", field, len(text), maxConsulCertBytes)
	}
	bundle, err := ca.ParseCerts(text)
	if err != nil {
		return nil, model.ErrInvalid.Errorf("Invalid %s: %w", field, err)
	}
	if !bundle[0].IsCA {
		return nil, model.ErrInvalid.Errorf("Invalid %s: the certificate is not an authority's", field)
	}
	return bundle, nil
}

// extendConsulBridge leads a new root to Consul's through the root that it replaces.
func (c *change) extendConsulBridge(before, root *model.CARoot) {
	switch {
	case before == nil || before.ConsulBridge == "":
	case root.CrossSigned == "":
		c.Logger.Warn("Consul's proxies will refuse certificates under the new root: run `muster connect ca trust-consul` again")
	default:
		root.ConsulBridge = before.CrossSigned + before.ConsulBridge
	}
}

package authority

import (
	"context"
	"crypto/x509"
	"errors"
	"reflect"
	"slices"
	"time"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/security/ca"
	"muster/internal/state"
)

// keptIntermediates is how many a root lists. Each outlives its leaves, which carry it too.
const keptIntermediates = 4

// SetConfig replaces the configuration. Nothing changes unless the new one can sign a
// leaf that the present peers accept.
func (a *Authority) SetConfig(ctx context.Context, q op.CAConfigChange) error {
	_, warnings, err := ca.ParseSettings(q.Provider, q.Settings)
	if err != nil {
		return err
	}
	if err := a.requireLevel(); err != nil {
		return err
	}
	if err := a.lock(ctx); err != nil {
		return err
	}
	defer a.unlock()
	// The provider is made anew even for the same settings, since its TLS files may have changed.
	config := model.CAConfig{Provider: q.Provider, Settings: q.Settings}
	provider, err := configure(config)
	if err != nil {
		return model.ErrInvalid.Errorf("Invalid CA configuration: %w", err)
	}
	c, err := a.newChange(config, provider)
	if err != nil {
		return err
	}
	c.requested, c.force = true, q.Force
	if err := c.make(ctx); err != nil {
		return err
	}
	a.mu.Lock()
	a.opened, a.tried = nil, provider
	a.mu.Unlock()
	for _, warning := range warnings {
		a.Logger.Warn("in the CA configuration, " + warning)
	}
	a.note(&a.signError, "", nil)
	a.note(&a.upkeepError, "", nil)
	return nil
}

func (a *Authority) lock(ctx context.Context) error {
	select {
	case a.changing <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (a *Authority) unlock() { <-a.changing }

// A change is the authority's next state, as it is worked out. It is stored whole or not at all.
type change struct {
	*Authority
	old      state.MeshCA // zero at first
	next     state.MeshCA
	was      *ca.Settings // nil at first
	provider *configured  // of next

	requested bool // by an operator, who may be repairing the provider
	force     bool

	// previous is the root that has cross-signed the new one, if any.
	previous *model.CARoot
	// madeSigner says that next has a new intermediate.
	madeSigner bool
}

// newChange starts from the stored authority. The caller holds the lock.
func (a *Authority) newChange(config model.CAConfig, provider *configured) (*change, error) {
	c := &change{Authority: a, provider: provider}
	if record := a.Store.Snapshot().MeshCA(); record != nil {
		was, _, err := ca.ParseSettings(record.Config.Provider, record.Config.Settings)
		if err != nil {
			return nil, err
		}
		c.old, c.next, c.was = *record, *record, &was
		c.next.Roots = cloneRoots(record.Roots)
	}
	config.Indexes = c.old.Config.Indexes
	c.next.Config = config
	return c, nil
}

func cloneRoots(roots model.CARoots) (clones model.CARoots) {
	for _, root := range roots {
		clones = append(clones, new(*root))
	}
	return clones
}

// make works the change out, tests it and stores it.
func (c *change) make(ctx context.Context) (err error) {
	if c.Primary == "" {
		err = c.keepRoot(ctx)
	} else {
		err = c.followPrimary(ctx)
	}
	if err == nil && (c.next.Signer != c.old.Signer || c.next.Config != c.old.Config) {
		err = c.verify(ctx)
	}
	if err != nil {
		if c.madeSigner {
			_ = c.provider.Discard(ctx, c.next.Signer) // the first error is the one to report
		}
		if errors.Is(err, model.ErrInvalid) {
			return err
		}
		// The kind of a failure in the primary datacenter says nothing about this request.
		return model.ErrFailed.Errorf("%w", err)
	}
	if c.was == nil {
		c.bridgeFromInterim()
	}
	return c.store(ctx)
}

func (c *change) verify(ctx context.Context) error {
	if err := test(ctx, c.provider, &c.next, c.next.Roots.Active()); err != nil {
		return err
	}
	if c.previous == nil {
		return nil
	}
	return adviseForce(test(ctx, c.provider, &c.next, c.previous))
}

func (c *change) store(ctx context.Context) error {
	if reflect.DeepEqual(c.next, c.old) {
		return nil
	}
	if _, err := state.SetMeshCA.Submit(ctx, c.Proposer, c.next); err != nil {
		return err
	}
	root := c.next.Roots.Active()
	if before := c.old.Roots.Active(); before == nil || before.ID != root.ID {
		c.Logger.Info("the mesh has a new root", "id", root.ID, "provider", c.next.Config.Provider, "expires", root.NotAfter)
	} else if c.madeSigner {
		c.Logger.Info("the mesh has a new intermediate", "provider", c.next.Config.Provider)
	}
	return nil
}

// needsIntermediate reports whether the signer must be replaced though the root stays.
func (c *change) needsIntermediate(ctx context.Context) bool {
	if c.was == nil || !c.was.SameIntermediate(c.provider.settings) {
		return true
	}
	root := c.next.Roots.Active()
	if c.requested && test(ctx, c.provider, &c.next, root) != nil {
		return true
	}
	certs, err := ca.ParseCerts(c.next.Signer.Cert)
	if err != nil {
		return true
	}
	// No new one could outlast an intermediate that ends with its root.
	signer := certs[0]
	return spent(signer.NotBefore, signer.NotAfter) > 0.5 && root.NotAfter.Sub(signer.NotAfter) > ca.ClockSkew
}

// spent returns how much of its life a certificate has used, from 0 to 1 and beyond.
func spent(notBefore, notAfter time.Time) float64 {
	issued := notBefore.Add(ca.ClockSkew)
	return float64(time.Since(issued)) / float64(max(notAfter.Sub(issued), time.Second))
}

// newIntermediate replaces the signer with one that certify has put under a root.
func (c *change) newIntermediate(ctx context.Context, certify func(*x509.CertificateRequest) (string, error)) error {
	signer, err := c.provider.NewIntermediate(ctx, certify)
	if err != nil {
		return err
	}
	c.next.Signer, c.madeSigner = signer, true
	root := c.next.Roots.Active()
	kept := root.Intermediates[max(0, len(root.Intermediates)-keptIntermediates+1):]
	root.Intermediates = append(slices.Clone(kept), signer.Cert)
	return nil
}

// activate makes a root the active one, and the first in the list. The one before stays
// trusted for twice the life of a leaf.
func (c *change) activate(root *model.CARoot) {
	if before := c.next.Roots.Active(); before != nil && before.ID != root.ID {
		before.Active = false
		before.TrustedUntil = time.Now().UTC().Add(2 * max(c.was.LeafCertTTL, c.provider.settings.LeafCertTTL))
	}
	root.Active, root.TrustedUntil = true, time.Time{}
	others := slices.DeleteFunc(c.next.Roots, func(other *model.CARoot) bool { return other.ID == root.ID })
	c.next.Roots = slices.Insert(others, 0, root)
}

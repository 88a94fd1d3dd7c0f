package authority

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/view"
)

// primaryTimeout bounds one request to the primary datacenter, which may ask Vault in turn.
const primaryTimeout = 40 * time.Second

func (a *Authority) primaryRoots() view.Follower[op.None, model.CARoots] {
	return view.Follower[op.None, model.CARoots]{Router: a.Router, Read: op.ListMeshRoots, Datacenter: a.Primary}
}

// watchPrimary wakes the upkeep when the primary's roots change.
func (a *Authority) watchPrimary(ctx context.Context) {
	var have rpc.Version
	for ctx.Err() == nil {
		update, err := a.primaryRoots().Next(ctx, have)
		if err != nil {
			have = rpc.Version{}
			pace.Sleep(ctx, time.Second) // the upkeep meets the same error, and reports it
			continue
		}
		have = update.Version
		pace.Nudge(a.wake)
	}
}

// followPrimary is a secondary datacenter's part of a change. It trusts the primary's
// roots, and signs with an intermediate under the active one.
func (c *change) followPrimary(ctx context.Context) error {
	primary, err := c.fetchRoots(ctx)
	if err != nil {
		if c.was != nil && !c.needsIntermediate(ctx) {
			return nil // the mesh here needs nothing from the primary for now
		}
		return err
	}
	c.next.Roots = mergeRoots(c.next.Roots, primary)
	if own := c.next.Roots.Active(); own != nil && own.ID == primary.Active().ID && !c.needsIntermediate(ctx) {
		return nil
	}
	if err := c.storeTrust(ctx); err != nil {
		return err
	}
	return c.newIntermediate(ctx, func(request *x509.CertificateRequest) (string, error) {
		cert, err := c.askPrimary(ctx, request)
		if err != nil {
			return "", fmt.Errorf("the primary datacenter, %s, gave no intermediate: %w", c.Primary, err)
		}
		root := c.next.Roots.Find(cert.RootID)
		if root == nil {
			return "", errors.New("the primary datacenter changed its root meanwhile")
		}
		c.activate(root)
		c.next.Root = model.CACredential{}
		return cert.PEM, nil
	})
}

// storeTrust stores the roots alone. The primary's new leaves are then accepted here, even
// if no new intermediate can be had.
func (c *change) storeTrust(ctx context.Context) error {
	if c.was == nil {
		return nil
	}
	trust := &change{Authority: c.Authority, old: c.old, next: c.old}
	trust.next.Roots = c.next.Roots
	if err := trust.store(ctx); err != nil {
		return err
	}
	stored := c.Store.Snapshot().MeshCA()
	if stored == nil || stored.Signer != c.old.Signer {
		return model.ErrConflict.Errorf("a restore has replaced the certificate authority")
	}
	c.old, c.next.Version = *stored, stored.Version
	return nil
}

func (a *Authority) fetchRoots(ctx context.Context) (model.CARoots, error) {
	ctx, cancel := context.WithTimeout(ctx, primaryTimeout)
	defer cancel()
	update, err := a.primaryRoots().Poll(ctx, rpc.Version{}, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot read the roots of the primary datacenter, %s: %w", a.Primary, err)
	}
	if update.Value.Active() == nil {
		return nil, fmt.Errorf("the primary datacenter, %s, has no root yet", a.Primary)
	}
	return update.Value, nil
}

func (a *Authority) askPrimary(ctx context.Context, request *x509.CertificateRequest) (op.Certificate, error) {
	ctx, cancel := context.WithTimeout(ctx, primaryTimeout)
	defer cancel()
	reply, err := a.Router.Do(ctx, op.SignIntermediate.Info(), rpc.Request{Datacenter: a.Primary, Token: a.ReplicationToken(), Body: request.Raw})
	if errors.Is(err, model.ErrDenied) {
		err = fmt.Errorf("%w; give every server here a replication token with operator:write", err)
	}
	if err != nil {
		return op.Certificate{}, err
	}
	return op.Decode[op.Certificate](reply.Body)
}

// mergeRoots returns the primary's roots, and those of this datacenter's own that its
// leaves may still lead to. Which is active stays as it is in own, whose roots it changes.
func mergeRoots(own, primary model.CARoots) (merged model.CARoots) {
	for _, root := range own {
		if theirs := primary.Find(root.ID); theirs != nil {
			root.TrustDomain, root.CrossSigned, root.ConsulBridge = theirs.TrustDomain, theirs.CrossSigned, theirs.ConsulBridge
		} else if !root.Active && time.Now().After(root.TrustedUntil) {
			continue
		}
		merged = append(merged, root)
	}
	for _, root := range primary {
		if own.Find(root.ID) == nil {
			merged = append(merged, &model.CARoot{
				ID: root.ID, Name: root.Name, TrustDomain: root.TrustDomain, Cert: root.Cert,
				NotBefore: root.NotBefore, NotAfter: root.NotAfter, CrossSigned: root.CrossSigned, ConsulBridge: root.ConsulBridge,
			})
		}
	}
	return merged
}

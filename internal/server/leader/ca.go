package leader

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/google/uuid"

	"muster/internal/model"
	"muster/internal/security/ca"
	"muster/internal/state"
)

// RootRenewal is the duty that keeps the built-in certificate authority supplied with a root.
type RootRenewal struct {
	Store     *state.Store
	Proposer  state.Proposer
	ClusterID string // names the trust domain; random if empty
	RootTTL   time.Duration
	Logger    *slog.Logger
}

// Run makes the first root, and another whenever the last is three quarters spent.
func (a RootRenewal) Run(ctx context.Context) {
	// Looking again each minute notices a restore that brought other roots, or none.
	for pause := time.Duration(0); ; {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		pause = min(time.Minute, a.RootTTL/8)
		if err := a.ensureRoot(ctx); err != nil && ctx.Err() == nil {
			a.Logger.Error("cannot make a root certificate", "error", err)
			pause = time.Second
		}
	}
}

func (a RootRenewal) ensureRoot(ctx context.Context) error {
	change := state.CARootChange{Now: time.Now()}
	trustDomain := cmp.Or(a.ClusterID, uuid.NewString()) + ".consul"
	if active, _ := a.Store.Snapshot().ActiveCARoot(); active != nil {
		if time.Until(active.NotAfter) > active.NotAfter.Sub(active.NotBefore)/4 {
			return nil
		}
		change.Replaces, trustDomain = active.ID, active.TrustDomain
	}
	const name = "Consul CA Root Cert"
	root, err := ca.NewRoot(ca.RootSpec{CommonName: name, TTL: a.RootTTL, TrustDomain: trustDomain})
	if err != nil {
		return err
	}
	change.Key = root.KeyPEM
	change.Root = model.CARoot{
		ID:          strings.ReplaceAll(fmt.Sprintf("% x", root.Cert.SubjectKeyId), " ", ":"),
		Name:        name,
		TrustDomain: trustDomain,
		Cert:        root.CertPEM,
		NotBefore:   root.Cert.NotBefore,
		NotAfter:    root.Cert.NotAfter,
	}
	activated, err := state.ActivateCARoot.Submit(ctx, a.Proposer, change)
	if activated {
		a.Logger.Info("made a root certificate", "id", change.Root.ID, "expires", change.Root.NotAfter)
	}
	return err
}

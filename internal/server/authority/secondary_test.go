package authority

import (
	"crypto/x509"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
	"muster/internal/state"
)

func TestSecondarySignsWithAnIntermediate(t *testing.T) {
	primary := newPrimary(t)
	secondary, _ := newSecondary(primary)
	leaf := secondary.keepUp().leaf("web")

	require.True(t, accepted(t, leaf, primary.roots()))
	require.True(t, accepted(t, primary.leaf("db"), secondary.roots()))
	require.Equal(t, "spiffe://"+primary.roots().TrustDomain()+"/ns/default/dc/dc2/svc/web", parse(t, leaf.PEM).URIs[0].String())
	record := secondary.Store.Snapshot().MeshCA()
	require.Zero(t, record.Root)
	require.True(t, parse(t, record.Signer.Cert).MaxPathLenZero)

	require.Equal(t, record, secondary.keepUp().Store.Snapshot().MeshCA(), "upkeep with nothing to do")
	_, err := secondary.SignIntermediate(t.Context(), newCSR(t, x509.CertificateRequest{}))
	require.ErrorContains(t, err, "disagree on primary_datacenter")

	issuers := AgentIssuers(secondary.Store.Snapshot())
	require.True(t, accepted(t, secondary.agent("near", x509.CertificateRequest{}), issuers))
	require.False(t, accepted(t, primary.agent("far", x509.CertificateRequest{}), issuers))
}

func TestSecondaryFollowsAChangeOfRoot(t *testing.T) {
	primary := newPrimary(t)
	secondary, link := newSecondary(primary)
	oldRoots := secondary.keepUp().roots()
	primary.rotate()

	link.deny = model.ErrDenied
	require.ErrorContains(t, secondary.upkeep(t.Context()), "operator:write")
	require.Len(t, secondary.roots(), 2, "it trusts the new root at once")
	require.Equal(t, oldRoots.Active().ID, secondary.leaf("web").RootID)

	link.deny = nil
	leaf := secondary.keepUp().leaf("web")
	require.Equal(t, primary.roots().Active().ID, leaf.RootID)
	require.True(t, accepted(t, leaf, oldRoots))

	expire := func(record *state.MeshCA) { record.Roots[1].TrustedUntil = time.Now().Add(-time.Second) }
	primary.edit(expire)
	require.Len(t, primary.keepUp().roots(), 1)
	require.Len(t, secondary.keepUp().roots(), 2, "its own leaves may still need the old root")
	secondary.edit(expire)
	require.Len(t, secondary.keepUp().roots(), 1)
}

func TestSecondaryOutlastsThePrimary(t *testing.T) {
	primary := newPrimary(t)
	secondary, link := newSecondary(primary)
	secondary.ServesAgents, link.down = true, model.ErrNoDatacenter
	require.ErrorContains(t, secondary.upkeep(t.Context()), "cannot read the roots of the primary")
	require.True(t, accepted(t, secondary.agent("node", x509.CertificateRequest{}), AgentIssuers(secondary.Store.Snapshot())))

	link.down = nil
	secondary.keepUp()
	link.down = model.ErrNoDatacenter
	secondary.keepUp().set(object{"LeafCertTTL": "1h"})
	require.True(t, accepted(t, secondary.leaf("web"), primary.roots()))

	secondary.Primary = ""
	require.Len(t, secondary.keepUp().roots(), 1, "a forgotten primary_datacenter must not change the root")
	secondary.set(object{})
	require.Len(t, secondary.roots(), 2, "an operator may promote it")
}

func TestIntermediateIsRenewedAtHalfItsLife(t *testing.T) {
	primary := newPrimary(t)
	primary.set(object{"LeafCertTTL": "1s", "IntermediateCertTTL": "3s"})
	secondary, _ := newSecondary(primary)
	secondary.keepUp()
	require.Eventually(t, func() bool { return len(secondary.keepUp().roots()[0].Intermediates) > 1 }, time.Minute, 100*time.Millisecond)
}

package authority

import (
	"crypto/x509"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/security/ca"
	"muster/internal/state"
)

func TestChangeOfRootSuitsPeersOnEitherSideOfIt(t *testing.T) {
	for name, settings := range map[string]object{
		"another curve": {"PrivateKeyBits": 384},
		"RSA":           {"private_key_type": "rsa", "private_key_bits": "2048"},
		"a given key":   {"PrivateKey": newKeyPEM(t)},
	} {
		t.Run(name, func(t *testing.T) {
			f := newPrimary(t)
			oldRoots, oldLeaf := f.roots(), f.leaf("web")
			f.set(settings)
			newLeaf := f.leaf("web")

			require.Len(t, f.roots(), 2)
			require.NotEqual(t, oldLeaf.RootID, newLeaf.RootID)
			require.Equal(t, oldRoots.TrustDomain(), f.roots().TrustDomain())
			require.True(t, accepted(t, newLeaf, oldRoots), "a peer that has not heard of the change")
			require.True(t, accepted(t, oldLeaf, f.roots()), "a service that has not renewed")
			require.True(t, accepted(t, newLeaf, model.CARoots{f.roots().Active()}))

			index := f.Store.Snapshot().LastIndex()
			f.set(settings)
			f.keepUp()
			require.Equal(t, index, f.Store.Snapshot().LastIndex(), "the same settings changed something")
		})
	}
}

func TestOtherSettingsLeaveTheRootsAlone(t *testing.T) {
	f := newPrimary(t)
	before := f.Store.Snapshot().Index(state.CARootsTopic())
	f.set(object{"LeafCertTTL": 3600e9, "PrivateKeyType": "ec", "PrivateKeyBits": 256, "RotationPeriod": "2160h", "PrivateKey": ""})
	require.Equal(t, before, f.Store.Snapshot().Index(state.CARootsTopic()))
	leaf := parse(t, f.leaf("web").PEM)
	require.Equal(t, time.Hour+ca.ClockSkew, leaf.NotAfter.Sub(leaf.NotBefore))
}

func TestGivenRootIsUsedAndItsKeyNeverListed(t *testing.T) {
	f := newPrimary(t)
	given, err := ca.NewRoot(ca.RootSpec{CommonName: "ours", TTL: time.Hour})
	require.NoError(t, err)
	pasted := "\ufeff" + strings.ReplaceAll(given.KeyPEM+given.CertPEM, "\n", "\r\n  ")
	f.set(object{"PrivateKey": pasted, "RootCert": pasted})
	require.Equal(t, given.CertPEM, f.roots().Active().Cert)
	require.Equal(t, given.Cert.NotAfter, parse(t, f.leaf("web").PEM).NotAfter, "a leaf ends with its root")
}

func TestRefusedConfigurationChangesNothing(t *testing.T) {
	f := newPrimary(t)
	expired, err := ca.NewRoot(ca.RootSpec{CommonName: "old", TTL: -time.Second})
	require.NoError(t, err)
	before := f.Store.Snapshot().LastIndex()
	require.ErrorContains(t, f.trySet(object{"PrivateKey": expired.KeyPEM, "RootCert": expired.CertPEM}, false), "expired")
	require.ErrorIs(t, f.trySet(object{"PrivateKey": newKeyPEM(t), "RootCert": expired.CertPEM}, false), model.ErrInvalid)
	err = f.SetConfig(t.Context(), op.CAConfigChange{Provider: "vault", Settings: `{"Address": "http://127.0.0.1:1", "Token": "t", "IntermediatePKIPath": "i"}`})
	require.ErrorContains(t, err, "needs a RootPKIPath")
	require.Equal(t, before, f.Store.Snapshot().LastIndex())
}

func TestForcedChangeSkipsCrossSigning(t *testing.T) {
	f := newPrimary(t)
	f.edit(func(record *state.MeshCA) { record.Root.Key = "lost" })
	f.opened, f.tried = nil, nil // they hold the parsed key
	oldRoots, settings := f.roots(), object{"PrivateKeyBits": 384}
	require.ErrorContains(t, f.trySet(settings, false), "ForceWithoutCrossSigning")
	require.NoError(t, f.trySet(settings, true))
	require.False(t, accepted(t, f.leaf("web"), oldRoots))
	require.Len(t, f.roots(), 2)
}

func TestReplacedRootIsDroppedAfterTwoLeafLives(t *testing.T) {
	f := newPrimary(t)
	f.set(object{"PrivateKeyBits": 384, "LeafCertTTL": "1h"})
	require.WithinDuration(t, time.Now().Add(144*time.Hour), f.roots()[1].TrustedUntil, time.Hour, "its leaves have the earlier life")
	require.Len(t, f.keepUp().roots(), 2)

	f.edit(func(record *state.MeshCA) { record.Roots[1].TrustedUntil = time.Now().Add(-time.Second) })
	require.Len(t, f.keepUp().roots(), 1)
	require.Equal(t, 1, strings.Count(f.leaf("web").PEM, "BEGIN"), "the cross-signed root has no more use")
}

func TestRootsAreBounded(t *testing.T) {
	f := newPrimary(t)
	for range maxRoots - 1 {
		f.rotate()
	}
	require.ErrorContains(t, f.trySet(object{"PrivateKey": newKeyPEM(t)}, false), "32 roots")
}

func TestOwnRootIsRenewedAtThreeQuarters(t *testing.T) {
	f := newPrimary(t)
	age := func(years int) {
		f.edit(func(record *state.MeshCA) {
			root := record.Roots.Active()
			root.NotBefore, root.NotAfter = time.Now().AddDate(-years, 0, 0), time.Now().AddDate(10-years, 0, 0)
		})
	}
	oldRoots := f.roots()
	age(7)
	require.Len(t, f.keepUp().roots(), 1)
	age(8)
	require.Len(t, f.keepUp().roots(), 2)
	require.True(t, accepted(t, f.leaf("web"), oldRoots))
}

func TestFilesRuleUntilTheAPIDoesAndNeverChangeTheRoot(t *testing.T) {
	f := newPrimary(t)
	stored := func(files string) string {
		f.Files.Settings = files
		return f.keepUp().Store.Snapshot().MeshCA().Config.Settings
	}
	require.JSONEq(t, `{"LeafCertTTL": "1h"}`, stored(`{"LeafCertTTL": "1h"}`))
	require.JSONEq(t, `{"LeafCertTTL": "1h"}`, stored(`{"PrivateKeyBits": 384}`))
	f.set(object{"LeafCertTTL": "2h"})
	require.JSONEq(t, `{"LeafCertTTL": "2h"}`, stored(`{"LeafCertTTL": "3h"}`))
	require.Len(t, f.roots(), 1)
}

func TestReleasesRootNeverJoinsTheMesh(t *testing.T) {
	f := atLevelOne(t, "dc1").keepUp()
	interim := model.CARoots(f.Store.Snapshot().CARoots())
	early := f.agent("node", x509.CertificateRequest{})
	require.True(t, accepted(t, early, interim))
	_, err := f.tryLeaf("web")
	require.ErrorContains(t, err, "until every server is upgraded")
	require.ErrorContains(t, f.trySet(object{}, false), "until every server is upgraded")

	f.upgrade().keepUp()
	require.Equal(t, interim.TrustDomain(), f.roots().TrustDomain())
	require.Error(t, verify(t, early, f.roots(), x509.ExtKeyUsageAny))
	require.True(t, accepted(t, early, AgentIssuers(f.Store.Snapshot())), "it must still reach the servers")
	_, key := f.Store.Snapshot().ActiveCARoot()
	require.Empty(t, key)

	late := f.agent("node", x509.CertificateRequest{})
	require.True(t, accepted(t, late, f.roots()))
	require.NoError(t, verify(t, late, interim, x509.ExtKeyUsageServerAuth), "a program that saved the release's root")

	service := f.leaf("web")
	service.PEM += f.roots().Active().AgentBridge
	require.Error(t, verify(t, service, interim, x509.ExtKeyUsageClientAuth), "the bridge is public, and must admit no caller")
}

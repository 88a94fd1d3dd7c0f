package ca

import (
	"crypto/rsa"
	"crypto/x509"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
)

func TestSettingsAsPeopleWriteThem(t *testing.T) {
	s, warnings, err := ParseSettings("vault", `{
		"address": "https://vault:8200/", "root_pki_path": "/root/", "IntermediatePKIPath": "dc1/", "Namespace": "team",
		"auth_method": [{"type": "approle", "params": [{"role_id": "r"}]}], "TLSSkipVerify": "false",
		"LeafCertTTL": 3600000000000, "CSRMaxPerSecond": "0.5", "private_key_type": "RSA", "RotationPeriod": "2160h", "RootCert": null}`)
	require.NoError(t, err)
	require.Equal(t, []string{"RotationPeriod has no effect"}, warnings)
	require.Equal(t, VaultSettings{
		Address: "https://vault:8200", Namespace: "team", RootPKIPath: "root", RootPKINamespace: "team",
		IntermediatePKIPath: "dc1", IntermediatePKINamespace: "team",
		AuthMethod: VaultAuthMethod{Type: "approle", MountPath: "approle", Params: map[string]any{"role_id": "r"}},
	}, s.VaultSettings)
	require.Equal(t, time.Hour, s.LeafCertTTL)
	require.InDelta(t, 0.5, s.Rate(), 0)
	require.Equal(t, KeyKind{"rsa", 2048}, s.KeyKind())
}

func TestBadSettingsNameTheCause(t *testing.T) {
	const vault = `"Address": "http://v", "Token": "t", `
	for _, test := range []struct{ provider, settings, want string }{
		{"aws-pca", ``, `no provider "aws-pca"`},
		{"consul", `"LeafCertTL": "1h"`, `did you mean "LeafCertTTL"`},
		{"consul", `"LeafCertTTL": 72`, "LeafCertTTL is 72ns"},
		{"consul", `"LeafCertTTL": "soon"`, "LeafCertTTL"},
		{"consul", `"LeafCertTTL": "1h", "IntermediateCertTTL": "2h59m"`, "three times"},
		{"consul", `"CSRMaxPerSecond": "NaN"`, "CSRMaxPerSecond"},
		{"consul", `"CSRMaxConcurrent": -1`, "CSRMaxConcurrent"},
		{"consul", `"PrivateKeyType": "rsa", "PrivateKeyBits": 1024`, "1024 bits"},
		{"consul", `"PrivateKey": "swordfish"`, "PrivateKey: it holds no"},
		{"consul", `"RootCert": "x"`, "needs its PrivateKey"},
		{"consul", `"RootCert": "` + strings.Repeat("x", maxSettingsBytes) + `"`, "the limit is 65536"},
		{"vault", `"Address": "vault:8200"`, "Address must be"},
		{"vault", `"Address": "http://v"`, "either a Token or an AuthMethod"},
		{"vault", `"Address": "http://v", "AuthMethod": {"Type": "gcp"}`, "approle, jwt or kubernetes"},
		{"vault", vault + `"IntermediatePKIPath": "../sys"`, "not a path in Vault"},
		{"vault", vault + `"IntermediatePKIPath": "a", "RootPKIPath": "a/"`, "must differ"},
	} {
		_, _, err := ParseSettings(test.provider, "{"+test.settings+"}")
		require.ErrorIs(t, err, model.ErrInvalid, test.want)
		require.ErrorContains(t, err, test.want)
		require.NotContains(t, err.Error(), "swordfish")
	}
}

func TestHugeRSAKeyIsRefusedUnverified(t *testing.T) {
	key := &rsa.PublicKey{N: new(big.Int).Lsh(big.NewInt(1), maxRSABits), E: 65537}
	require.ErrorContains(t, checkSignature(&x509.CertificateRequest{PublicKey: key}), "8193 bits")
}

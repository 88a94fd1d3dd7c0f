package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
)

func loadHCL(t *testing.T, adopted *model.AgentSettings, text string) (*Config, string) {
	t.Helper()
	sources := &Sources{HCL: []string{`data_dir = "/d", bind_addr = "127.0.0.1"`, text}, adopted: adopted}
	cfg, warnings, err := sources.Load()
	require.NoError(t, err)
	return cfg, strings.Join(warnings, "\n")
}

func TestAuthoritysKeysTakeTheNamesOfTheAPI(t *testing.T) {
	cfg, warnings := loadHCL(t, nil, `connect {
		ca_provider = "vault"
		ca_config {
			address = "https://vault:8200", RootPKIPath = "root", intermediate_pki_path = "dc1", leaf_cert_ttl = "90m", token = ""
			auth_method { type = "approle", params { role_id = "r" } }
		}
	}`)
	require.Empty(t, warnings)
	require.Equal(t, "vault", cfg.CA.Config.Provider)
	for _, want := range []string{`"RootPKIPath":"root"`, `"LeafCertTTL":"1h30m0s"`, `"RootCertTTL":"87600h"`, `"role_id":"r"`} {
		require.Contains(t, cfg.CA.Config.Settings, want)
	}
}

func TestKeysThatTheReleaseIgnoredNeverStopAStart(t *testing.T) {
	cfg, warnings := loadHCL(t, nil, `connect { ca_config { leaf_cert_ttl = "1h", private_key = "junk" } }`)
	require.Contains(t, warnings, "PrivateKey: it holds no")
	require.JSONEq(t, `{"LeafCertTTL": "1h", "IntermediateCertTTL": "8760h", "RootCertTTL": "87600h"}`, cfg.CA.Config.Settings)

	const server = `server = true, cert_file = "c", key_file = "k", `
	for text, want := range map[string]string{
		`auto_config { authorization { enabled = true } }`:                                         "only for servers",
		server + `auto_config { authorization { enabled = true, static { jwks_uri = "x" } } }`:     `unknown key "jwks_uri"`,
		server + `auto_config { authorization { enabled = true, static { bound_issuer = "x" } } }`: "no client can introduce itself",
	} {
		cfg, warnings := loadHCL(t, nil, text)
		require.Contains(t, warnings, want)
		require.Nil(t, cfg.AutoConfig.Rules)
	}
	cfg, warnings = loadHCL(t, nil, server+`auto_config { authorization { enabled = true, static { jwks_url = "https://issuer/keys" } } }`)
	require.Contains(t, warnings, "any valid JWT gets the token of any node")
	require.NotNil(t, cfg.AutoConfig.Rules)
}

func TestOwnFilesOverrideWhatAServerGave(t *testing.T) {
	const client = `ca_file = "ca.pem", retry_join = ["a:8301", "b"], auto_config { enabled = true }, `
	server, _ := loadHCL(t, nil, `primary_datacenter = "main", acl { enabled = true, default_policy = "deny", tokens { agent = "own" } }`)
	given := server.ForClients()
	given.AgentToken = "given"

	cfg, _ := loadHCL(t, &given, client+`acl_ttl = "1s"`)
	require.Equal(t, []string{"a", "b"}, cfg.AutoConfig.Servers)
	require.Equal(t, "main", cfg.PrimaryDatacenter)
	require.True(t, cfg.ACL.Enabled && cfg.ACL.DefaultPolicy == "deny" && cfg.TLS.RPC.VerifyOutgoing)
	require.Equal(t, Tokens{Agent: "given"}, cfg.ACL.Tokens)

	cfg, _ = loadHCL(t, &given, client+`acl_agent_token = "mine"`)
	require.Equal(t, "mine", cfg.ACL.Tokens.Agent)
}

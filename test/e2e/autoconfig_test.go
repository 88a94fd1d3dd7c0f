package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/internal/security/authmethod/authtest"
	"muster/test/harness"
)

// takesIntroductions has servers accept a JWT whose subject is the node's name.
func takesIntroductions(issuer *authtest.Issuer) harness.Config {
	return harness.Config{"auto_config": harness.Config{"authorization": harness.Config{"enabled": true, "static": harness.Config{
		"jwt_validation_pub_keys": []string{issuer.PublicPEM()}, "bound_issuer": issuer.URL,
		"claim_mappings": harness.Config{"sub": "node"}, "claim_assertions": []string{`value.node == "${node}"`},
	}}}}
}

func awaitRenewal(t *testing.T, a *harness.Agent) {
	t.Helper()
	first := shownCertificate(t, a)
	testutil.Eventually(t, func() error {
		if slices.Equal(shownCertificate(t, a).Raw, first.Raw) {
			return errors.New("the certificate has not been renewed")
		}
		return nil
	})
}

func TestAutoConfigJoinsAClosedCluster(t *testing.T) {
	t.Parallel()
	authority, issuer := harness.NewAuthority(t), authtest.NewIssuer(t)
	server := closedCluster(t, 1, 0, authority.Issue("-server").Config(), takesIntroductions(issuer),
		withTokens(harness.Config{"initial_management": rootToken, "agent": rootToken}),
		harness.Config{"encrypt": "c2l4dGVlbi1ieXRlLWtleQ=="},
	).Start().Servers[0]

	jwtFile := filepath.Join(t.TempDir(), "jwt")
	introduce := func(node string) {
		must(t, os.WriteFile(jwtFile, []byte("\ufeff"+issuer.Sign(map[string]any{"sub": node})+"\r\n"), 0o600))
	}
	client := harness.New(t, "web1")
	client.Token = rootToken
	client.Configure(harness.Config{
		"ca_file": authority.CAFile, "ports": harness.Config{"https": client.Ports.HTTPS}, "node_meta": harness.Config{"needs": "a-token"},
		"auto_config": harness.Config{"enabled": true, "intro_token_file": jwtFile, "server_addresses": []string{server.ServerAddr()}},
	})

	// With another node's JWT it waits, and only the server's log says why.
	introduce("db1")
	client.Launch()
	client.WaitLog("the JWT does not introduce this node")
	server.WaitLog("refused an introduction.*does not hold")
	introduce("web1")
	client.WaitReady()
	awaitAs(t, client, rootToken, "GET /v1/catalog/node/web1", `200 .*"needs":"a-token"`)
	expectAs(t, client, "", "GET /v1/agent/self", "403")

	saved := filepath.Join(client.DataDir, "auto-config.json")
	info, err := os.Stat(saved)
	must(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode().Perm())

	// A second introduction makes no second token.
	client.Kill()
	must(t, os.Remove(saved))
	client.Start()
	require.Equal(t, 1, strings.Count(server.MustRun("acl", "token", "list"), "from auto_config"))

	// From here on it needs no JWT: not to renew, nor to start while the server is away.
	must(t, os.Remove(jwtFile))
	changeMeshRoot(t, server)
	awaitRenewal(t, client)
	renewed := shownCertificate(t, client)
	client.Kill()
	server.Kill()
	client.Configure(harness.Config{"performance": harness.Config{"rpc_hold_timeout": "100ms"}})
	client.Start()
	require.Equal(t, renewed.Raw, shownCertificate(t, client).Raw)
	expectAs(t, client, "", "GET /v1/agent/self", "403|500")
	server.Start()
	awaitRun(t, client, "Success", "kv", "put", "k")
	expectNoSecrets(t, client, server)
}

func TestAutoConfigAloneOpensNoAuthority(t *testing.T) {
	t.Parallel()
	authority, issuer := harness.NewAuthority(t), authtest.NewIssuer(t)
	server := harness.StartServer(t, authority.Issue("-server").Config(), takesIntroductions(issuer),
		harness.Config{"connect": harness.Config{"ca_config": harness.Config{"leaf_cert_ttl": "4s"}}})
	joins := harness.Config{"ca_file": authority.CAFile, "retry_join": []string{server.LANAddr()}}

	stranger := harness.New(t, "stranger", joins, harness.Config{"auto_encrypt": harness.Config{"tls": true}})
	stranger.Launch()
	client := harness.New(t, "web1", joins, harness.Config{"auto_config": harness.Config{
		"enabled": true, "intro_token": issuer.Sign(map[string]any{"sub": "web1"}), "server_addresses": []string{server.ServerAddr()},
	}})
	client.Configure(harness.Config{"ports": harness.Config{"https": client.Ports.HTTPS}})
	client.Start()

	// With neither a token nor a gossip key to show, the client shows its JWT again.
	awaitRenewal(t, client)
	awaitRun(t, client, "Success", "kv", "put", "k")
	stranger.WaitLog("cannot get a working certificate.*Permission denied")
}

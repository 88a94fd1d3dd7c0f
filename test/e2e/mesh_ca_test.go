package e2e

import (
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/internal/security/ca"
	"muster/test/harness"
)

// awaitLeaf returns a service's leaf, once its index is above after.
func awaitLeaf(t *testing.T, a *harness.Agent, service string, after uint64) (leaf *api.LeafCert) {
	t.Helper()
	testutil.Eventually(t, func() (err error) {
		leaf, _, err = a.Client().Agent().ConnectCALeaf(service, &api.QueryOptions{WaitIndex: after, WaitTime: testutil.Patience / 2})
		if err == nil && leaf.ModifyIndex <= after {
			return errors.New("the leaf has not been renewed")
		}
		return err
	})
	return leaf
}

func meshRoots(t *testing.T, a *harness.Agent) (roots *api.CARootList) {
	t.Helper()
	testutil.Eventually(t, func() (err error) {
		if roots, _, err = a.Client().Connect().CARoots(nil); err == nil && roots.ActiveRootID == "" {
			return errors.New("there is no root yet")
		}
		return err
	})
	return roots
}

func verifyLeaf(leaf *api.LeafCert, roots *api.CARootList) error {
	chain, err := ca.ParseCerts(leaf.CertPEM)
	if err != nil {
		return err
	}
	opts := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	opts.Intermediates.AppendCertsFromPEM([]byte(leaf.CertPEM))
	for _, root := range roots.Roots {
		opts.Roots.AppendCertsFromPEM([]byte(root.RootCertPEM))
	}
	_, err = chain[0].Verify(opts)
	return err
}

// changeMeshRoot asks for a key of another size, in a file as an editor on Windows saves it.
func changeMeshRoot(t *testing.T, a *harness.Agent) {
	const bits = 384 // the default is 256
	t.Helper()
	path := filepath.Join(t.TempDir(), "ca.json")
	must(t, os.WriteFile(path, fmt.Appendf(nil, "\ufeff{\"Provider\": \"consul\",\r\n\"Config\": {\"PrivateKeyBits\": %d}}\r\n", bits), 0o600))
	expectRun(t, a, 0, "Configuration updated!", "connect", "ca", "set-config", "-config-file", path)
}

func TestMeshCertificatesUnderACLs(t *testing.T) {
	t.Parallel()
	auditFile := filepath.Join(t.TempDir(), "audit.json")
	cluster := closedCluster(t, 1, 1, withTokens(harness.Config{"initial_management": rootToken, "agent": rootToken}))
	server, client := cluster.Servers[0], cluster.Clients[0]
	server.Configure(harness.Config{"audit": harness.Config{"enabled": true, "sink": harness.Config{"main": harness.Config{"path": auditFile}}}})
	cluster.Start()

	// Signing takes service:write on that very name, and the configuration takes operator:write.
	web := grant(t, server, `service "web" { policy = "write" } service_prefix "" { policy = "read" } operator = "read"`)
	expectAs(t, client, web.SecretID, "GET /v1/agent/connect/ca/leaf/web", `200 .*"ServiceURI":"spiffe://.*\.consul/ns/default/dc/dc1/svc/web"`)
	expectAs(t, client, web.SecretID, "GET /v1/agent/connect/ca/leaf/web2", "403")
	expectAs(t, client, "", "GET /v1/agent/connect/ca/leaf/web", "403")
	expectAs(t, client, rootToken, "GET /v1/agent/connect/ca/leaf/web/svc/db", "400 Invalid service name")
	expectAs(t, client, web.SecretID, "GET /v1/connect/ca/configuration", "403")
	expectRun(t, client, 0, `"LeafCertTTL": "72h"`, "connect", "ca", "get-config")
	revoke(t, server, web)
	awaitAs(t, client, web.SecretID, "GET /v1/agent/connect/ca/leaf/web", "403")

	first, firstRoots := awaitLeaf(t, client, "db", 0), meshRoots(t, client)
	archive := filepath.Join(t.TempDir(), "state.snap")
	server.MustRun("snapshot", "save", archive)
	audited, err := os.ReadFile(auditFile)
	must(t, err)
	require.Contains(t, string(audited), fmt.Sprintf(`{"serial":%q,"service":"db"}`, first.SerialNumber))

	changeMeshRoot(t, client)
	second := awaitLeaf(t, client, "db", first.ModifyIndex)
	must(t, verifyLeaf(second, firstRoots))
	must(t, verifyLeaf(first, meshRoots(t, client)))
	require.Equal(t, 2, strings.Count(askAs(client, "", "GET /v1/connect/ca/roots?pem=true", ""), "BEGIN CERTIFICATE"))

	// A restore brings the first root back with its key, and leaves follow.
	server.MustRun("snapshot", "restore", archive)
	third := awaitLeaf(t, client, "db", second.ModifyIndex)
	require.Equal(t, firstRoots.ActiveRootID, meshRoots(t, client).ActiveRootID)
	must(t, verifyLeaf(third, firstRoots))
	awaitAs(t, server, rootToken, "GET /v1/agent/metrics", `200 .*mesh\.active_signing_ca\.expiry`)

	// A proxy can restart while the servers are away.
	expectAs(t, client, "", "GET /v1/agent/connect/ca/roots", "200")
	server.Kill()
	require.Equal(t, third, awaitLeaf(t, client, "db", 0))
	expectAs(t, client, "", "GET /v1/agent/connect/ca/roots", "200 .*"+firstRoots.ActiveRootID)
}

func TestSecondaryDatacenterSignsWithAnIntermediate(t *testing.T) {
	t.Parallel()
	primary := closedCluster(t, 1, 0, withTokens(harness.Config{"initial_management": rootToken, "agent": rootToken})).Start().Servers[0]
	secondary := closedCluster(t, 1, 0, harness.Config{
		"datacenter": "dc2", "primary_datacenter": "dc1", "retry_join_wan": []string{primary.WANAddr()}, "retry_interval_wan": "250ms",
		"acl": harness.Config{"enable_token_replication": true},
	}, withTokens(harness.Config{"agent": rootToken, "replication": grant(t, primary, `acl = "write"`).SecretID})).Start().Servers[0]

	findings := awaitDiagnosis(t, secondary, 1, "ca-cannot-sign server1")
	awaitAs(t, secondary, rootToken, "GET /v1/agent/connect/ca/leaf/web", "500 .*replication token with operator:write")
	require.Contains(t, findings[0].Summary, "not set up")
	secondary.MustRun("acl", "set-agent-token", "replication", grant(t, primary, `acl = "write" operator = "write"`).SecretID)

	first, firstRoots := awaitLeaf(t, secondary, "web", 0), meshRoots(t, primary)
	require.Equal(t, "spiffe://"+firstRoots.TrustDomain+"/ns/default/dc/dc2/svc/web", first.ServiceURI)
	must(t, verifyLeaf(first, firstRoots))
	awaitDiagnosis(t, secondary, 0)

	changeMeshRoot(t, primary)
	second := awaitLeaf(t, secondary, "web", first.ModifyIndex)
	must(t, verifyLeaf(second, firstRoots))
	require.Equal(t, meshRoots(t, primary).ActiveRootID, meshRoots(t, secondary).ActiveRootID)

	primary.Kill()
	must(t, verifyLeaf(awaitLeaf(t, secondary, "db", 0), firstRoots))
}

//go:build upgrade

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

func verifyHTTPS(a *harness.Agent, roots *api.CARootList) error {
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM([]byte(roots.Roots[0].RootCertPEM))
	conn, err := tls.Dial("tcp", fmt.Sprint("127.0.0.1:", a.Ports.HTTPS), &tls.Config{RootCAs: trusted})
	if err != nil {
		return err
	}
	return conn.Close()
}

// The mesh gets a root of its own, and neither clients nor their callers notice.
func TestUpgradeKeepsAutoEncryptWorking(t *testing.T) {
	t.Parallel()
	release := filepath.Join(t.TempDir(), "muster")
	must(t, harness.BuildRelease(release))
	authority := harness.NewAuthority(t)
	cluster := harness.NewCluster(t, 1, 2)
	server := cluster.Servers[0]
	server.Configure(authority.Issue("-server").Config(), harness.Config{"auto_encrypt": harness.Config{"allow_tls": true}})
	for _, a := range cluster.Clients {
		a.Configure(harness.Config{"ca_file": authority.CAFile, "auto_encrypt": harness.Config{"tls": true}, "ports": harness.Config{"https": a.Ports.HTTPS}})
	}
	server.Binary, cluster.Clients[0].Binary = release, release
	cluster.Start()
	saved := meshRoots(t, cluster.Clients[1])
	expectAs(t, cluster.Clients[1], "", "GET /v1/agent/connect/ca/leaf/web", "400 .*not supported by this server's version")

	server.Stop()
	server.Binary = ""
	server.Start()
	awaitLeaf(t, cluster.Clients[1], "web", 0)
	roots := meshRoots(t, cluster.Clients[0])
	require.Len(t, roots.Roots, 1)
	require.NotEqual(t, saved.ActiveRootID, roots.ActiveRootID)
	require.Equal(t, saved.TrustDomain, roots.TrustDomain)
	for _, a := range cluster.Clients {
		testutil.Eventually(t, func() error { return errors.Join(verifyHTTPS(a, roots), verifyHTTPS(a, saved)) })
		awaitRun(t, a, "Success", "kv", "put", "k")
	}
}

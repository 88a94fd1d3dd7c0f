package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/test/harness"
)

func entryFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "entry.hcl")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// putConfigEntries fills the tables of configuration entries.
func putConfigEntries(t *testing.T, a *harness.Agent) {
	for _, name := range []string{"kept", "deleted"} {
		a.MustRun("config", "write", entryFile(t, `Kind = "service-resolver", Name = "`+name+`", Redirect { Service = "db" }`))
	}
	a.MustRun("config", "delete", "-kind", "service-resolver", "-name", "deleted")
}

func TestConfigEntriesAreBootstrappedChangedAndCopied(t *testing.T) {
	t.Parallel()
	// The splitter comes before the protocol that it needs.
	primary := newSampleCluster(t, 1, 0)
	primary.Servers[0].Configure(harness.Config{"config_entries": harness.Config{"bootstrap": []harness.Config{
		{"kind": "service-splitter", "name": "web", "splits": []harness.Config{{"weight": 100}}},
		{"kind": "service-defaults", "name": "web", "protocol": "http"},
	}}})
	first := primary.Start().Servers[0]
	secondary := newSampleCluster(t, 1, 0)
	secondary.Servers[0].Configure(harness.Config{
		"datacenter": "dc2", "retry_join_wan": []string{first.WANAddr()}, "acl": harness.Config{"tokens": harness.Config{"replication": sampleRoot}},
	})
	second := secondary.Start().Servers[0]
	awaitRun(t, second, `\Aweb\n\z`, "config", "list", "-kind", "service-splitter")

	// A write in the secondary goes to the primary, and comes back to a blocked reader.
	entries := second.Client().ConfigEntries()
	_, meta, err := entries.List(api.ServiceDefaults, nil)
	must(t, err)
	db := entryFile(t, `kind = "service-defaults", name = "db", balance_inbound_connections = "exact_balance"`)
	expectRun(t, second, 0, `Warning: BalanceInboundConnections has no effect`, "config", "write", "-cas", db)
	listed, _, err := entries.List(api.ServiceDefaults, &api.QueryOptions{WaitIndex: meta.LastIndex, Filter: `Protocol != "http"`})
	must(t, err)
	require.Len(t, listed, 1)
	require.Equal(t, "db", listed[0].GetName())

	expectRun(t, first, 1, "Config entry not updated", "config", "write", "-cas", db)
	expectRun(t, first, 1, "Config entry not deleted", "config", "delete", "-filename", db, "-cas", "-modify-index", "1")
	expectRun(t, first, 1, `would break service-splitter "web"`, "config", "delete", "-kind", "service-defaults", "-name", "web")
	expectRun(t, first, 1, `did you mean "Meta"`, "config", "write",
		entryFile(t, `Kind = "service-resolver", Name = "web", Subsets "v1" { Filter = "Service.Mta.version == 1" }`))
	expectRun(t, first, 0, "Config entry deleted: service-defaults/db", "config", "delete", "-filename", db)
	expectRun(t, first, 1, `404 \(Config entry not found`, "config", "read", "-kind", "service-defaults", "-name", "db")
	awaitRun(t, second, `\Aweb\n\z`, "config", "list", "-kind", "service-defaults")
}

func TestConfigEntriesFollowRightsAndKeepSecrets(t *testing.T) {
	t.Parallel()
	auditLog := filepath.Join(t.TempDir(), "audit.json")
	cluster := newSampleCluster(t, 1, 0)
	cluster.Servers[0].Configure(harness.Config{"audit": harness.Config{"enabled": true, "sink": harness.Config{"file": harness.Config{"path": auditLog}}}})
	server := cluster.Start().Servers[0]
	putJSON(t, server.Client(), "/v1/acl/policy", harness.Config{"Name": "web", "Rules": `mesh = "read"
		service "web" { policy = "write" }
		service "DB" { policy = "write" }`})
	putJSON(t, server.Client(), "/v1/acl/token", harness.Config{"SecretID": sampleSecret, "Policies": []harness.Config{{"Name": "web"}}})
	write := func(token string, code int, want, text string) {
		t.Helper()
		expectRun(t, server, code, want, "config", "write", "-token", token, entryFile(t, text))
	}
	write(sampleRoot, 0, "written", `Kind = "service-defaults", Name = "db"`)
	write(sampleSecret, 0, "written", `Kind = "service-defaults", Name = "web"`)
	write(sampleSecret, 1, `'service:write' on "db"`, `Kind = "service-defaults", Name = "DB"`)
	write(sampleSecret, 1, `'service:read' on "db"`, `Kind = "service-resolver", Name = "web", Redirect { Service = "db" }`)
	write(sampleSecret, 1, `'intention:write' on "web"`, `Kind = "service-intentions", Name = "web", Sources { Name = "*", Action = "allow" }`)
	write(sampleSecret, 1, `'mesh:write'`, `Kind = "mesh"`)
	expectRun(t, server, 0, `\Aweb\n\z`, "config", "list", "-token", sampleSecret, "-kind", "service-defaults")
	expectRun(t, server, 1, "Permission denied", "config", "read", "-token", sampleSecret, "-kind", "service-defaults", "-name", "DB")

	pem := func(path string) string {
		text, err := os.ReadFile(path)
		must(t, err)
		return string(text)
	}
	issued := harness.NewAuthority(t).Issue("-client")
	key := pem(issued.KeyFile)
	secret := strings.Split(key, "\n")[1]
	write(sampleRoot, 0, "written", fmt.Sprintf(`Kind = "inline-certificate", Name = "site", Certificate = %q, PrivateKey = %q`, pem(issued.CertFile), key))
	read := []string{"config", "read", "-kind", "inline-certificate", "-name", "site"}
	require.Contains(t, server.MustRun(read...), secret)
	shown := server.MustRun(append(read, "-token", sampleSecret)...)
	require.NotContains(t, shown, secret)
	write(sampleRoot, 1, "PrivateKey was hidden", shown)
	expectRun(t, server, 0, `\A\z`, "config", "list", "-token", sampleSecret, "-kind", "inline-certificate", "-filter", `PrivateKey matches "BEGIN"`)

	server.Stop()
	require.Contains(t, pem(auditLog), `"config_entry":"inline-certificate/site"`)
	require.NotContains(t, pem(auditLog)+server.Log(), secret)
}

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/internal/model"
	"muster/test/harness"
)

// TestAnIncident follows "After an incident" in docs/operating.md.
func TestAnIncident(t *testing.T) {
	t.Parallel()
	c := closedCluster(t, 3, 2, withTokens(harness.Config{"initial_management": rootToken, "agent": rootToken})).Start()
	for _, story := range []func(*testing.T, *harness.Cluster){
		aBadValueIsRolledBack, aDeletedTreeComesBack, recordsAreRolledBack, aFailedCheckIsExplained,
		aBrokenClientIsNamed, aHungNodeIsDrained, historyOutlastsALeaderAndARestore,
	} {
		story(t, c)
	}
}

// runAs runs a command under another token.
func runAs(a *harness.Agent, token *api.ACLToken, args ...string) harness.Result {
	defer func(own string) { a.Token = own }(a.Token)
	a.Token = token.SecretID
	return a.Run(args...)
}

// awaitOutput runs a command until it prints all of the texts.
func awaitOutput(t *testing.T, a *harness.Agent, command string, texts ...string) (result harness.Result) {
	t.Helper()
	testutil.Eventually(t, func() error {
		result = a.Run(strings.Fields(command)...)
		for _, text := range texts {
			if !strings.Contains(result.Stdout+result.Stderr, text) {
				return fmt.Errorf("%s does not print %q: %+v", command, text, result)
			}
		}
		return nil
	})
	return result
}

func aBadValueIsRolledBack(t *testing.T, c *harness.Cluster) {
	desk, other := c.Clients[0], c.Clients[1]
	writer, reader := grant(t, desk, `key_prefix "app/" { policy = "write" }`), grant(t, desk, `key_prefix "app/" { policy = "read" }`)
	desk.MustRun("kv", "put", "app/db", "host=a\npassword=rotated\n")
	desk.MustRun("kv", "put", "hidden/key", "1")
	require.Zero(t, runAs(other, writer, "kv", "put", "app/db", "host=typo\npassword=fresh\n").Code)

	history := desk.MustRun("kv", "history", "app/db")
	require.Contains(t, history, fmt.Sprintf("by token %s on node %s (current)", writer.AccessorID, other.Name()))
	require.Contains(t, history, "    -host=a\n")
	require.Contains(t, history, "    +host=typo\n")
	var seen []model.Version
	must(t, json.Unmarshal([]byte(runAs(desk, reader, "kv", "history", "-format=json", "app/db").Stdout), &seen))
	require.Len(t, seen, 2)
	require.Equal(t, model.Version{Name: "app/db", Index: seen[1].Index, Change: model.Created, Time: seen[1].Time, Hidden: true}, seen[1])
	changes := runAs(desk, reader, "kv", "history", "-recurse", "-since=1h").Stdout
	require.Contains(t, changes, "app/db")
	require.NotContains(t, changes, "hidden/key")
	require.Contains(t, runAs(desk, reader, "kv", "rollback", "-dry-run", "app/db").Stderr, "Permission denied")

	require.Contains(t, desk.MustRun("kv", "rollback", "-dry-run", "app/db"), "Nothing was written")
	require.Contains(t, desk.Run("kv", "rollback", "-modify-index=1", "app/db").Stderr, "nothing was written")
	require.Contains(t, desk.MustRun("kv", "get", "app/db"), "typo")
	desk.MustRun("kv", "rollback", "app/db")
	require.Contains(t, desk.MustRun("kv", "get", "app/db"), "host=a")
}

func aDeletedTreeComesBack(t *testing.T, c *harness.Cluster) {
	desk := c.Clients[0]
	desk.MustRun("kv", "put", "app/rewritten", "old")
	desk.MustRun("kv", "delete", "-recurse", "app/")
	desk.MustRun("kv", "put", "app/rewritten", "new")
	require.Contains(t, desk.MustRun("kv", "undelete", "-recurse", "-dry-run", "app/"), "restore app/db\n    skip app/rewritten\n")
	require.NotZero(t, desk.Run("kv", "get", "app/db").Code)
	desk.MustRun("kv", "undelete", "-recurse", "app/")
	require.Equal(t, "app/db:host=a\npassword=rotated\n\napp/rewritten:new\n", desk.MustRun("kv", "get", "-recurse", "app/"))

	desk.MustRun("kv", "delete", "-purge", "app/db")
	require.Contains(t, desk.Run("kv", "undelete", "app/db").Stderr, "keeps no such delete")
	require.Contains(t, desk.MustRun("operator", "retention", "-skip=/vault/", "-max-age=48h"), `["vault/"]`)
}

func recordsAreRolledBack(t *testing.T, c *harness.Cluster) {
	desk := c.Clients[0]
	desk.MustRun("kv", "put", "ops/key", "1")
	token := grant(t, desk, `key_prefix "ops/" { policy = "read" }`)
	name := "-name=" + token.Policies[0].Name
	desk.MustRun("acl", "policy", "update", name, `-rules=key_prefix "ops/" { policy = "deny" }`)
	require.Contains(t, desk.MustRun("acl", "policy", "history", name), `+key_prefix "ops/" { policy = "deny" }`)
	desk.MustRun("acl", "policy", "rollback", name)
	desk.MustRun("acl", "policy", "delete", name)
	desk.MustRun("acl", "policy", "rollback", name)
	require.Equal(t, "1\n", runAs(desk, token, "kv", "get", "ops/key").Stdout)

	desk.MustRun("intention", "create", "-allow", "web", "db")
	desk.MustRun("intention", "create", "-replace", "-deny", "web", "db")
	require.Contains(t, desk.MustRun("config", "history", "-kind=service-intentions", "-name=db"), `"Action": "deny"`)
	desk.MustRun("config", "rollback", "-kind=service-intentions", "-name=db")
	require.Contains(t, desk.MustRun("intention", "check", "web", "db"), "Allowed")
}

func aFailedCheckIsExplained(t *testing.T, c *harness.Cluster) {
	desk, host := c.Clients[0], c.Clients[1].Client().Agent()
	must(t, host.ServiceRegister(&api.AgentServiceRegistration{ID: "web1", Name: "web", Check: &api.AgentServiceCheck{TTL: "1h", Status: api.HealthPassing}}))
	must(t, host.UpdateTTL("service:web1", "connection refused", api.HealthCritical))
	awaitOutput(t, desk, "doctor", "web is without a healthy instance [no-healthy-instance]")
	must(t, host.UpdateTTL("service:web1", "fine", api.HealthPassing))
	awaitOutput(t, desk, "health history -service=web", "critical", "connection refused", "passing")
}

func aBrokenClientIsNamed(t *testing.T, c *harness.Cluster) {
	desk, broken := c.Servers[0], c.Clients[1]
	require.Zero(t, awaitOutput(t, desk, "doctor -fleet", "\ndc1 is healthy").Code)
	for _, client := range c.Clients {
		client.Configure(harness.Config{"no_such_key": true})
		require.NotZero(t, client.Run("reload").Code)
	}
	require.Zero(t, awaitOutput(t, desk, "doctor", "2 agents: the configuration could not be reloaded", "no_such_key").Code)
	require.Equal(t, 1, desk.Run("doctor", "-fleet").Code)

	c.Clients[0].Configure(harness.Config{"no_such_key": nil})
	c.Clients[0].MustRun("reload")
	awaitOutput(t, desk, "doctor", broken.Name()+" could not reload")
	broken.Configure(harness.Config{"no_such_key": nil})
	broken.MustRun("reload")
	require.Zero(t, awaitOutput(t, desk, "doctor -fleet", "\ndc1 is healthy").Code)
}

func aHungNodeIsDrained(t *testing.T, c *harness.Cluster) {
	desk, host := c.Clients[0], c.Clients[1]
	awaitServing := func(want int) {
		t.Helper()
		testutil.Eventually(t, func() error {
			entries, _, err := desk.Client().Health().Service("web", "", true, nil)
			status, _, _ := host.Client().Agent().AgentHealthServiceByID("web1")
			if len(entries) != want || (status == api.HealthPassing) != (want == 1) {
				return fmt.Errorf("%d instances pass, and the agent says %q: %w", len(entries), status, err)
			}
			return nil
		})
	}
	node := "-node=" + host.Name()
	stranger := grant(t, desk, `node_prefix "" { policy = "read" } service "other" { policy = "write" }`)
	require.Contains(t, runAs(desk, stranger, "maint", node, "-enable").Stderr, "Permission denied")
	require.Contains(t, runAs(desk, stranger, "maint", node, "-service=web1", "-enable").Stderr, "Permission denied")

	host.Pause()
	desk.MustRun("maint", node, "-enable", "-reason=bad disk")
	host.Resume()
	awaitServing(0)
	host.Stop()
	host.Start().WaitHealthy(desk.Name())
	awaitOutput(t, desk, "catalog services "+node, "web")
	awaitServing(0)
	require.Contains(t, host.Run("maint", "-disable").Stderr, "The servers still hold it")
	require.Contains(t, desk.MustRun("maint", "-node=*"), "bad disk by token")
	require.Regexp(t, "bad disk by token .* on node "+desk.Name(), desk.MustRun("health", "history", node))
	desk.MustRun("maint", node, "-disable")
	awaitServing(1)

	desk.MustRun("maint", node, "-service=web1", "-enable", "-for=1s")
	awaitOutput(t, desk, "health history -service=web", "_service_maintenance:web1  removed")
	awaitServing(1)
}

func historyOutlastsALeaderAndARestore(t *testing.T, c *harness.Cluster) {
	desk, archive := c.Clients[0], filepath.Join(t.TempDir(), "backup.snap")
	before := desk.MustRun("kv", "history", "app/rewritten")
	desk.MustRun("snapshot", "save", archive)
	desk.MustRun("kv", "delete", "-purge", "app/rewritten")
	desk.MustRun("snapshot", "restore", archive)
	must(t, os.Remove(archive))
	require.Equal(t, before, desk.MustRun("kv", "history", "app/rewritten"))

	desk.MustRun("kv", "put", "-ttl=2s", "brief", "1")
	c.Leader().Kill()
	awaitOutput(t, desk, "kv history brief", "expired")
	var versions []model.Version
	must(t, json.Unmarshal([]byte(desk.MustRun("kv", "history", "-format=json", "brief")), &versions))
	require.GreaterOrEqual(t, versions[0].Time.Sub(versions[1].Time), 2*time.Second)
}

// putRevisions fills the tables of history, times to live and drains.
func putRevisions(t *testing.T, a *harness.Agent) {
	a.MustRun("operator", "retention", "-skip=vault/")
	a.MustRun("kv", "put", "-ttl=1h", "brief", "1")
	own := model.MaintenanceCheck("", "")
	_, err := a.Client().Catalog().Register(&api.CatalogRegistration{
		Node: "drained", Address: "10.0.0.9", Check: &api.AgentCheck{CheckID: own.ID, Name: own.Name, Status: api.HealthCritical},
	}, nil)
	must(t, err)
	a.MustRun("maint", "-node=drained", "-enable")
}

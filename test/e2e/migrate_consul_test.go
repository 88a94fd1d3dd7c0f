//go:build consul

package e2e

import (
	"errors"
	"flag"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/hashicorp/consul/api"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

var writeConsulFixture = flag.Bool("write-consul-fixture", false, "replace the committed archive of Consul's")

// oldAgent is a real Consul agent. It borrows its ports, directories and client
// from a Muster agent that is never started.
type oldAgent struct {
	*harness.Agent
	t   *testing.T
	cmd *exec.Cmd
}

func startOldAgent(t *testing.T, name string, settings ...harness.Config) *oldAgent {
	old := &oldAgent{Agent: harness.New(t, name, settings...), t: t}
	old.Token = sampleRoot
	old.Configure(sampleACLs, harness.Config{
		"disable_update_check": true, "log_level": "warn", "performance": harness.Config{"raft_multiplier": 1},
		"ports": harness.Config{"grpc_tls": nil}, // unknown to Consul 1.7
	})
	old.start()
	return old
}

func (old *oldAgent) start() {
	cmd := exec.CommandContext(old.t.Context(), "consul", "agent", "-config-dir", old.ConfigDir)
	cmd.Stdout, cmd.Stderr = old.t.Output(), old.t.Output()
	must(old.t, cmd.Start())
	old.t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has ended it
	old.cmd = cmd
	old.WaitHealthy(old.Name())
}

func (old *oldAgent) consul(args ...string) {
	old.t.Helper()
	cmd := exec.CommandContext(old.t.Context(), "consul", args...)
	cmd.Env = append(os.Environ(), old.Env()...)
	if result := harness.Run(old.t, cmd); result.Code != 0 {
		old.t.Fatalf("consul %q: %+v", args, result)
	}
}

func filesOf(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path) // a directory has none
		files[path] = string(data)
		return err
	}))
	return files
}

// TestMovingFromConsul mirrors one way, and restores an archive, with the Consul on PATH.
func TestMovingFromConsul(t *testing.T) {
	t.Parallel()
	web := harness.Config{"service": harness.Config{
		"name": "web", "token": sampleRoot, "check": harness.Config{"ttl": "1h", "status": "passing"},
	}}
	oldServer := startOldAgent(t, "old", harness.Config{"server": true, "bootstrap": true})
	oldHost := startOldAgent(t, "web1", web, harness.Config{"retry_join": []string{oldServer.LANAddr()}})
	from := oldServer.Client()
	putSample(t, oldServer.Agent)
	putJSON(t, from, "/v1/config", harness.Config{"Kind": "service-defaults", "Name": "web", "Protocol": "http"})
	patroni := holdSampleLock(t, from, "service/leader", "patroni", api.SessionBehaviorDelete)
	waitInstances(t, from, "web", "[web1 passing]")

	// Back up Consul, and start Muster's servers.
	backup := filepath.Join(t.TempDir(), "consul.snap")
	if *writeConsulFixture {
		backup = consulFixture
	}
	oldServer.consul("snapshot", "save", backup)
	cluster := newSampleCluster(t, 1, 0).Start()
	server := cluster.Servers[0]
	to := server.Client()

	expectRun(t, oldServer.Agent, 0, `(?s)Consul 1\.7.*keys +2\n.*service/leader +patroni.*nothing that was examined stands`, "migrate", "-check", "-from", oldServer.URL())
	expectRun(t, oldServer.Agent, 2, `(?s)The token lacks:.*acl:write.*global-management`, "migrate", "-check", "-from", oldServer.URL(), "-from-token", sampleSecret)

	// Look first. The backup holds exactly what the API gives.
	expectRun(t, server, 0, `service/leader +patroni +old`, "migrate", "-from", oldServer.URL(), "-dry-run")
	expectRun(t, server, 0, "Both sides agree", "migrate", "-from", oldServer.URL())
	wantSample(t, server)
	server.MustRun("snapshot", "restore", backup)
	wantSample(t, server)
	expectRun(t, server, 0, `To copy.*\n([-\w]+ +\d+ +0 +0 +0\n){9}`, "migrate", "-from", oldServer.URL(), "-dry-run")

	// Mirror, health included.
	startFollowing(t, server, oldServer.URL()).waitFor("Both sides agree")
	waitInstances(t, to, "web", "[web1 passing]")
	must(t, oldHost.Client().Agent().UpdateTTL("service:web", "slow", api.HealthWarning))
	waitInstances(t, to, "web", "[web1 warning]")

	// Move a host. On Consul's directory, Muster changes nothing and says what to do.
	must(t, oldHost.cmd.Process.Kill())
	_ = oldHost.cmd.Wait()
	before := filesOf(t, oldHost.DataDir)
	host := harness.New(t, "web1", sampleACLs, cluster.Join(), web)
	host.Token = sampleRoot
	expectRun(t, host, 1, "holds Consul's data.*muster migrate", "agent", "-config-dir", host.ConfigDir, "-data-dir", oldHost.DataDir)
	if !maps.Equal(before, filesOf(t, oldHost.DataDir)) {
		t.Error("Consul's data directory was changed")
	}
	host.Configure(harness.Config{"import_data_dir": oldHost.DataDir})
	host.Start()
	must(t, host.Client().Agent().UpdateTTL("service:web", "moved", api.HealthPassing))
	waitInstances(t, to, "web", "[web1 passing]")

	// Consul finds the host failed, which the mirror does not pass on.
	waitInstances(t, from, "web", "[web1 critical]")
	putSampleNode(t, from, api.HealthPassing)
	waitInstances(t, to, "db", "[db1 passing]")
	waitInstances(t, to, "web", "[web1 passing]")

	// Move a lock's users together: stop them, let the last write arrive, start them.
	putValue(t, from, "service/state", "last")
	_, err := from.Session().Destroy(patroni, nil)
	must(t, err)
	expectRun(t, server, 0, "Muster has all of Consul's changes", "migrate", "-from", oldServer.URL())
	must(t, hasValue(to, "service/state", "last"))
	holdSampleLock(t, to, "service/leader", "patroni", api.SessionBehaviorDelete)
	must(t, hasValue(to, "service/leader", "patroni"))
	putValue(t, to, "service/state", "moved")

	// The way back: keys by export and import, and the host on its old directory.
	oldServer.consul("kv", "import", server.MustRun("kv", "export", "service/state"))
	must(t, hasValue(from, "service/state", "moved"))
	host.MustRun("leave")
	host.WaitExit()
	// The node goes, and the mirror may at once bring back Consul's failed one.
	testutil.Eventually(t, func() error {
		passing, _, err := to.Health().Service("web", "", true, nil)
		if len(passing) > 0 {
			return errors.New("the host that left is still offered")
		}
		return err
	})
	oldHost.start()
	must(t, oldHost.Client().Agent().UpdateTTL("service:web", "back", api.HealthWarning))
	waitInstances(t, to, "web", "[web1 warning]")
}

// A secondary datacenter gets its local tokens from Consul, and all other ACLs from its primary.
func TestMovingASecondaryDatacenter(t *testing.T) {
	t.Parallel()
	alone := harness.Config{"server": true, "bootstrap": true}
	secondaryOf := func(primary *harness.Agent) harness.Config {
		return harness.Config{"datacenter": "dc2", "retry_join_wan": []string{primary.WANAddr()}, "acl": harness.Config{
			"enable_token_replication": true, "tokens": harness.Config{"replication": sampleRoot},
		}}
	}
	oldPrimary := startOldAgent(t, "old1", alone)
	putSample(t, oldPrimary.Agent)
	oldSecondary := startOldAgent(t, "old2", alone, secondaryOf(oldPrimary.Agent))
	const local = "8d1e0c5a-0000-4000-8000-00000000000c"
	testutil.Eventually(t, func() error {
		token := harness.Config{"SecretID": local, "Local": true, "Roles": []harness.Config{{"Name": "reader"}}}
		_, err := oldSecondary.Client().Raw().Write("/v1/acl/token", token, nil, nil)
		return err
	})
	putValue(t, oldSecondary.Client(), "app/place", "dc2")

	primary := newSampleCluster(t, 1, 0).Start().Servers[0]
	second := newSampleCluster(t, 1, 0)
	second.Servers[0].Configure(secondaryOf(primary))
	secondary := second.Start().Servers[0]
	expectRun(t, secondary, 1, "No path to datacenter", "migrate", "-from", startOldAgent(t, "stranger", alone).URL())
	primary.MustRun("migrate", "-from", oldPrimary.URL())
	awaitRun(t, secondary, `(?s)tokens +1 .*Both sides agree`, "migrate", "-from", oldSecondary.URL())
	for _, secret := range []string{local, sampleSecret} {
		testutil.Eventually(t, func() error { return hasValue(secondary.ClientAs(secret), "app/place", "dc2") })
	}
}

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/hashicorp/consul/api"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

// following is a run of migrate -follow.
type following struct {
	t   *testing.T
	log string
	cmd *exec.Cmd
}

func startFollowing(t *testing.T, to *harness.Agent, from string, flags ...string) following {
	f := launchMirror(t, to, from, flags...)
	f.waitFor("Following Consul")
	return f
}

func launchMirror(t *testing.T, to *harness.Agent, from string, flags ...string) following {
	log, err := os.Create(filepath.Join(t.TempDir(), "migrate.log"))
	must(t, err)
	defer log.Close()
	cmd := to.Command(append([]string{"migrate", "-follow", "-from", from}, flags...)...)
	cmd.Stdout, cmd.Stderr = log, log
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // the test's context has ended it
		if text, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("the mirror printed:\n%s", text[max(0, len(text)-4000):])
		}
	})
	return following{t, log.Name(), cmd}
}

// stop returns the exit code.
func (f following) stop() int {
	must(f.t, f.cmd.Process.Signal(os.Interrupt))
	_ = f.cmd.Wait() // the code is returned
	return f.cmd.ProcessState.ExitCode()
}

func (f following) waitFor(pattern string) {
	f.t.Helper()
	testutil.Eventually(f.t, func() error {
		text, err := os.ReadFile(f.log)
		if err == nil && !regexp.MustCompile(pattern).Match(text) {
			return fmt.Errorf("migrate has not printed %q:\n%s", pattern, text)
		}
		return err
	})
}

// waitInstances waits until a service's instances are these nodes and statuses.
func waitInstances(t *testing.T, client *api.Client, service, want string) {
	t.Helper()
	testutil.Eventually(t, func() error {
		entries, _, err := client.Health().Service(service, "", false, nil)
		var got []string
		for _, entry := range entries {
			got = append(got, entry.Node.Node, entry.Checks.AggregatedStatus())
		}
		if err == nil && fmt.Sprint(got) != want {
			return fmt.Errorf("%s has %v, want %s", service, got, want)
		}
		return err
	})
}

func holdSampleLock(t *testing.T, client *api.Client, key, name, behavior string) (session string) {
	t.Helper()
	session, _, err := client.Session().Create(&api.SessionEntry{Name: name, Behavior: behavior}, nil)
	must(t, err)
	_, _, err = client.KV().Acquire(&api.KVPair{Key: key, Value: []byte(name), Session: session}, nil)
	must(t, err)
	return session
}

// Another Muster stands in for Consul here. With the tag "consul", TestMovingFromConsul uses the real one.
func TestMigrate(t *testing.T) {
	t.Parallel()
	sources, targets := newSampleCluster(t, 1, 0), newSampleCluster(t, 1, 0)
	source, target := sources.Servers[0], targets.Servers[0]
	source.Configure(harness.Config{"node_name": "old"})
	source.Launch()
	targets.Start()
	sources.Start()
	from, to := source.Client(), target.Client()
	putSample(t, source)
	holdSampleLock(t, from, "service/leader", "patroni", api.SessionBehaviorDelete)
	migrate := func(code int, pattern string, flags ...string) {
		t.Helper()
		expectRun(t, target, code, pattern, append([]string{"migrate", "-from", source.URL()}, flags...)...)
	}

	migrate(1, "Nothing was copied: Consul: .*global-management", "-from-token", sampleSecret)
	const partial = "8d1e0c5a-0000-4000-8000-00000000000d"
	putJSON(t, from, "/v1/acl/policy", harness.Config{"Name": "hide", "Rules": `key_prefix "other/" { policy = "deny" }`})
	putJSON(t, from, "/v1/acl/token", harness.Config{"SecretID": partial, "Policies": []harness.Config{{"Name": "global-management"}, {"Name": "hide"}}})
	migrate(1, "Nothing was copied: Consul: .*could hide records", "-from-token", partial)
	migrate(0, `(?s)keys +2 +2 +0 +0\n.*service/leader +patroni +old.*Nothing was changed`, "-dry-run")
	must(t, hasValue(to, "other/config", ""))
	migrate(0, `(?s)keys +2 +2 +0 +2 +0 +0 +0\n.*Both sides agree`)
	wantSample(t, target)
	must(t, hasValue(to, "service/leader", ""))

	// A second run spares what was written in Muster, unless told not to.
	putValue(t, to, "other/config", "moved")
	migrate(0, `(?s)keys +2 +0 +0 +1 +1 +0 +0\n.*own keys: other/config.*Records that are Muster's own: 1\.`)
	must(t, hasValue(to, "other/config", "moved"))
	migrate(0, "Both sides agree", "-overwrite")
	must(t, hasValue(to, "other/config", "hidden"))

	mirror := startFollowing(t, target, source.URL())
	putValue(t, from, "app/new", "mirrored")
	_, err := from.KV().Delete("other/config", nil)
	must(t, err)
	putSampleNode(t, from, api.HealthCritical)
	testutil.Eventually(t, func() error { return hasValue(to, "app/new", "mirrored") })
	testutil.Eventually(t, func() error { return hasValue(to, "other/config", "") })
	waitInstances(t, to, "db", "[db1 critical]")
	holdSampleLock(t, from, "vault/core/lock", "vault", api.SessionBehaviorRelease)
	mirror.waitFor(`the lock "vault/core/lock" is held`)

	// An agent takes its host's entry over, and the mirror leaves it alone from then on.
	host := harness.New(t, "db1", sampleACLs, targets.Join(), harness.Config{"service": harness.Config{"name": "db", "token": sampleRoot}})
	host.Token = sampleRoot
	host.Start()
	waitInstances(t, to, "db", "[db1 passing]")
	_, err = from.Catalog().Deregister(&api.CatalogDeregistration{Node: "db1"}, nil)
	must(t, err)
	putJSON(t, from, "/v1/catalog/register", harness.Config{"Node": "db2", "Address": "192.0.2.2", "Service": harness.Config{"Service": "db"}})
	waitInstances(t, to, "db", "[db1 passing db2 passing]")

	// While the source is away, Muster keeps what it has.
	source.Kill()
	mirror.waitFor("cannot read Consul's keys")
	must(t, hasValue(to, "app/new", "mirrored"))
	source.Start().WaitHealthy("old")
	putValue(t, from, "app/new", "resumed")
	testutil.Eventually(t, func() error { return hasValue(to, "app/new", "resumed") })
}

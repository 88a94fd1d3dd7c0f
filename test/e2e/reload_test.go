package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/consul/api"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

func TestReloadAppliesServicesAndChecks(t *testing.T) {
	t.Parallel()
	server := harness.StartServer(t, harness.Config{"log_level": "error"})
	define := func(hcl string) {
		must(t, os.WriteFile(filepath.Join(server.ConfigDir, "services.hcl"), []byte(hcl), 0o600))
	}
	const web = `services { name = "web", check { ttl = "10m" } }` + "\n"
	server.MustRun("services", "register", "-name", "by-api")

	define(web)
	server.MustRun("reload")
	must(t, server.Client().Agent().UpdateTTL("service:web", "fine", api.HealthPassing))
	awaitRun(t, server, `\Aby-api\nconsul\nweb\n\z`, "catalog", "services")

	// A signal does the same, and an unchanged check keeps its result.
	define(web + `services { name = "db" }`)
	server.Signal(syscall.SIGHUP)
	awaitRun(t, server, `\Aby-api\nconsul\ndb\nweb\n\z`, "catalog", "services")
	expectWebPassing(t, server, "fine")

	// A bad file changes nothing, not even its good parts, by either route.
	define(`services { name = "new" }` + "\n" + `services { name = "bad", prot = 80 }`)
	server.Signal(syscall.SIGHUP)
	server.WaitLog(`services\.hcl.*prot`)
	expectRun(t, server, 1, `services\.hcl.*prot`, "reload")
	define(`services { name = "new" }` + "\n" + `services { name = "bad", check { args = ["true"], interval = "1s" } }`)
	expectRun(t, server, 1, `(?i)script`, "reload")
	services, err := server.Client().Agent().Services()
	must(t, err)
	if len(services) != 3 || services["new"] != nil {
		t.Errorf("after bad reloads the agent has %v", services)
	}
	expectWebPassing(t, server, "fine")

	// What leaves the files leaves the catalog, and the log level follows too.
	if strings.Contains(server.Log(), "INFO") {
		t.Error("the agent logs below its level")
	}
	define("")
	server.Configure(harness.Config{"log_level": "info"})
	server.MustRun("reload")
	awaitRun(t, server, `\Aby-api\nconsul\n\z`, "catalog", "services")
	server.MustRun("reload")
	server.WaitLog(`INFO`)
}

func expectWebPassing(t *testing.T, a *harness.Agent, output string) {
	t.Helper()
	const id, status = "service:web", api.HealthPassing
	checks, err := a.Client().Agent().Checks()
	must(t, err)
	if check := checks[id]; check == nil || check.Status != status || check.Output != output {
		t.Fatalf("check %s is %+v, want %s with output %q", id, check, status, output)
	}
}

func TestDataDirectoryIsLocked(t *testing.T) {
	t.Parallel()
	first := harness.StartServer(t)
	first.MustRun("kv", "put", "key", "kept")

	second := harness.NewCluster(t, 1, 0, harness.Config{"data_dir": first.DataDir}).Servers[0]
	second.Launch()
	if code := second.WaitExit(); code != 1 || !strings.Contains(second.Log(), first.DataDir) {
		t.Errorf("a second agent on the directory exited %d with:\n%s", code, second.Log())
	}
	expectRun(t, first, 0, `^kept$`, "kv", "get", "key")

	// The lock dies with its holder.
	first.Kill()
	second.Start()
	awaitRun(t, second, `^kept$`, "kv", "get", "key")
}

func TestRegistrationsSurviveACrash(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 1, 1)
	server, client := cluster.Servers[0], cluster.Clients[0]
	agent := client.Client().Agent()
	must(t, agent.ServiceRegister(&api.AgentServiceRegistration{Name: "web", Check: &api.AgentServiceCheck{TTL: "10m"}}))
	must(t, agent.UpdateTTL("service:web", "fine", api.HealthPassing))
	client.MustRun("services", "register", "-name", "db")
	client.MustRun("maint", "-enable", "-service", "db", "-reason", "upgrade")
	client.MustRun("services", "register", "-name", "gone")
	client.MustRun("services", "deregister", "-id", "gone")

	// The catalog loses one while the agent is down, so only the agent's disk can bring it back.
	client.Kill()
	_, err := server.Client().Catalog().Deregister(&api.CatalogDeregistration{Node: client.Name(), ServiceID: "web"}, nil)
	must(t, err)
	client.Start()

	expectWebPassing(t, client, "fine")
	expectRun(t, client, 0, `ID: +db\n +Reason: upgrade`, "maint")
	awaitRun(t, server, `\Adb\nweb\n\z`, "catalog", "services", "-node", client.Name())
	testutil.Eventually(t, func() error {
		if healthy, _, err := server.Client().Health().Service("web", "", true, nil); len(healthy) != 1 {
			return fmt.Errorf("%d healthy instances (%w)", len(healthy), err)
		}
		return nil
	})
}

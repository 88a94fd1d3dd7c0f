//go:build clients

// Package proxyless puts grpc-go and grpc-js in the mesh with no proxy. It needs node, with
// @grpc/grpc-js-xds on NODE_PATH; .ci/install gets them.
package proxyless

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	get, put            = "/shop.Stock/Get", "/shop.Stock/Put"
	denied, unavailable = "code 7", "code 14"
	rootToken           = "00000000-0000-4000-8000-00000000c0de"
)

// A mesh has one agent, whose ACLs deny by default, and web's callers in both languages.
type mesh struct {
	*testing.T
	agent   *harness.Agent
	callers map[string]caller
}

func (m *mesh) write(text string) {
	m.Helper()
	path := filepath.Join(m.TempDir(), "entry.hcl")
	require.NoError(m, os.WriteFile(path, []byte(text), 0o600))
	m.agent.MustRun("config", "write", path)
}

// join runs grpc-bootstrap with a token for one service, and returns the bootstrap file.
func (m *mesh) join(service string) (bootstrap string, helper *exec.Cmd, token *api.ACLToken) {
	token, _, err := m.agent.Client().ACL().TokenCreate(&api.ACLToken{ServiceIdentities: []*api.ACLServiceIdentity{{ServiceName: service}}}, nil)
	require.NoError(m, err)
	dir := m.TempDir()
	helper = m.agent.Command("connect", "grpc-bootstrap", "-service", service, "-dir", dir, "-token", token.SecretID)
	background(m.T, helper)
	bootstrap = filepath.Join(dir, "bootstrap.json")
	testutil.Eventually(m, func() error { _, err := os.Stat(bootstrap); return err })
	require.NotContains(m, string(read(m.T, bootstrap)), token.SecretID)
	return bootstrap, helper, token
}

func (m *mesh) register(name, version string, port int, connect *api.AgentServiceConnect) {
	require.NoError(m, m.agent.Client().Agent().ServiceRegister(&api.AgentServiceRegistration{
		Name: name, ID: version, Port: port, Meta: map[string]string{"version": version}, Connect: connect,
	}))
}

// await waits until a run of calls gets exactly these answers, in each language. Before that it
// accepts only those and the ones in passing, unless that is nil.
func (m *mesh) await(call string, want, passing []string) {
	m.Helper()
	for language, ask := range m.callers {
		testutil.Eventually(m, func() error {
			seen := map[string]bool{}
			for range 24 {
				answer := ask(call)
				if passing != nil && !slices.Contains(slices.Concat(want, passing), answer) {
					m.Fatalf("%s: %s got %q on the way to %q", language, call, answer, want)
				}
				seen[answer] = true
			}
			if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, want) {
				return fmt.Errorf("%s: %s got %q, want %q", language, call, got, want)
			}
			return nil
		})
	}
}

// moveUnderLoad redirects a busy channel to each subset in turn, so that every move is to a cluster that it lacks.
func (m *mesh) moveUnderLoad(bootstrap string) {
	moveTo := func(subset string) {
		m.write(`Kind = "service-resolver", Name = "moving", Redirect { Service = "stock", ServiceSubset = "` + subset + `" }`)
	}
	moveTo("go")
	ask := goCaller(m.T, bootstrap, "xds:///moving")
	var done atomic.Bool
	var callers sync.WaitGroup
	defer callers.Wait()
	defer done.Store(true)
	for range 4 {
		callers.Go(func() {
			for !done.Load() {
				if answer := ask(get); answer != "go" && answer != "js" {
					m.Errorf("a call got %q while its route moved", answer)
					return
				}
			}
		})
	}
	for range 5 {
		for _, subset := range []string{"js", "go"} {
			moveTo(subset)
			testutil.Eventually(m, func() error {
				if answer := ask(get); answer != subset {
					return fmt.Errorf("%s answered, want %s", answer, subset)
				}
				return nil
			})
		}
	}
}

func TestGRPCWithoutAProxy(t *testing.T) {
	cluster := harness.NewCluster(t, 1, 0, harness.Config{"acl": harness.Config{
		"enabled": true, "default_policy": "deny", "tokens": harness.Config{"initial_management": rootToken, "agent": rootToken},
	}})
	m := &mesh{T: t, agent: cluster.Servers[0]}
	m.agent.Token = rootToken
	cluster.Start()
	web, webHelper, _ := m.join("web")
	jsCaller := jsCallers(t, web)
	m.write(`Kind = "proxy-defaults", Name = "global", Config { protocol = "grpc" }`)
	words := strings.Fields

	// stock has a server in each language, and old is behind a sidecar.
	port, native := testutil.ReservePorts(t), &api.AgentServiceConnect{Native: true}
	stock, stockHelper, stockToken := m.join("stock")
	startGoServer(t, stock, "go", port)
	startJSServer(t, stock, "js", port+1)
	startPlainServer(t, "old", port+2)
	m.register("stock", "go", port, native)
	m.register("stock", "js", port+1, native)
	m.register("old", "old", port+2, &api.AgentServiceConnect{SidecarService: &api.AgentServiceRegistration{
		Port: port + 3, Check: &api.AgentServiceCheck{TCP: fmt.Sprint("127.0.0.1:", port+3), Interval: "1s"},
	}})
	background(t, m.agent.Command("connect", "proxy", "-sidecar-for", "old"))
	m.callers = map[string]caller{"grpc-go": goCaller(t, web, "xds:///stock"), "grpc-js": jsCaller("xds:///stock")}

	t.Log("discovery, and intentions")
	m.await(get, []string{denied}, []string{unavailable})
	m.write(`Kind = "service-intentions", Name = "stock", Sources = [{ Name = "web", Permissions = [
		{ Action = "deny", HTTP { Header = [{ Name = "X-Blocked", Present = true }] } },
		{ Action = "allow", HTTP { PathExact = "` + get + `" } }] }]`)
	m.await(get, words("go js"), nil)
	m.await(put, []string{denied}, []string{unavailable})
	m.await(get+" x-blocked", []string{denied}, []string{unavailable})
	m.write(`Kind = "service-intentions", Name = "stock", Sources = [{ Name = "web", Action = "allow" }]`)
	m.await(put, words("go js"), nil)

	t.Log("only mutual TLS gets in")
	for _, port := range []int{port, port + 1} {
		plain, err := grpc.NewClient(fmt.Sprint("127.0.0.1:", port), grpc.WithTransportCredentials(insecure.NewCredentials()))
		require.NoError(t, err)
		require.Equal(t, unavailable, callerOn(plain)(get))
		plain.Close()
	}

	t.Log("subsets, splits and routes, with no failed call")
	m.write(`Kind = "service-resolver", Name = "stock", DefaultSubset = "go", LoadBalancer { Policy = "least_request" }
		Subsets { go { Filter = "Service.Meta.version == go" }, js { Filter = "Service.Meta.version == js" } }
		Failover { "*" { Targets = [{ Service = "old" }] } }`)
	m.await(get, words("go"), words("js"))
	m.write(`Kind = "service-splitter", Name = "stock", Splits = [{ Weight = 50, ServiceSubset = "go" }, { Weight = 50, ServiceSubset = "js" }]`)
	m.await(get, words("go js"), []string{})
	m.write(`Kind = "service-router", Name = "stock", Routes = [
		{ Match { HTTP { Header = [{ Name = "X-Canary", Exact = "yes" }] } }, Destination { ServiceSubset = "js" } },
		{ Match { HTTP { PathExact = "` + put + `" } }, Destination { ServiceSubset = "go", RequestTimeout = "20s", NumRetries = 1, RetryOn = ["unavailable"] } }]`)
	m.await(get+" x-canary", words("js"), words("go"))
	m.await(put, words("go"), words("js"))

	t.Log("a route that moves back and forth under load, with no failed call")
	m.moveUnderLoad(web)

	t.Log("failover, to a service behind a sidecar")
	m.agent.MustRun("intention", "create", "web", "old")
	m.agent.MustRun("maint", "-enable", "-service", "go")
	m.await(put, words("old"), nil)
	m.agent.MustRun("maint", "-disable", "-service", "go")
	m.await(put, words("go"), nil)

	t.Log("a server with another service's certificate gets no calls")
	impostor, _, _ := m.join("impostor")
	m.agent.MustRun("intention", "create", "web", "impostor")
	startGoServer(t, impostor, "impostor", port+4)
	m.register("bank", "bank", port+4, native)
	require.Equal(t, unavailable, goCaller(t, web, "xds:///bank")(get))
	require.Equal(t, unavailable, jsCaller("xds:///bank")(get))

	t.Log("a new root, and a restart of the agent")
	identity := filepath.Join(filepath.Dir(web), "identity.pem")
	before := read(t, identity)
	_, err := m.agent.Client().Connect().CASetConfig(&api.CAConfig{Provider: "consul", Config: map[string]any{"PrivateKeyType": "ec", "PrivateKeyBits": 384}}, nil)
	require.NoError(t, err)
	m.agent.Kill()
	m.await(get, words("go js"), []string{})
	m.agent.Start()
	testutil.Eventually(t, func() error {
		if bytes.Equal(before, read(t, identity)) {
			return fmt.Errorf("%s is as it was", identity)
		}
		return nil
	})
	m.await(get, words("go js"), []string{})
	m.callers["a new grpc-go"] = goCaller(t, web, "xds:///stock")
	m.await(get, words("go js"), nil)

	t.Log("a restart of grpc-bootstrap")
	require.NoError(t, webHelper.Process.Kill())
	_ = webHelper.Wait()
	m.await(get, words("go js"), []string{})
	background(t, harness.Command(t, append(webHelper.Args[1:], "-http-addr", m.agent.URL())...))
	m.write(`Kind = "service-router", Name = "stock", Routes = [{ Match { HTTP { PathRegex = ".*/Put" } }, Destination { ServiceSubset = "js" } }]`)
	m.await(put, words("js"), words("go"))

	t.Log("servers stop when their token is deleted")
	_, err = m.agent.Client().ACL().TokenDelete(stockToken.AccessorID, nil)
	require.NoError(t, err)
	m.await(get, words("old"), nil)
	require.Error(t, stockHelper.Wait())
}

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

// A runningProxy is a process of "muster connect".
type runningProxy struct {
	*exec.Cmd
	t   *testing.T
	log string
}

func startProxyCommand(t *testing.T, cmd *exec.Cmd) runningProxy {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has ended it
	p := runningProxy{cmd, t, log.Name()}
	p.awaitLog("Proxy is ready")
	return p
}

func (p runningProxy) awaitLog(pattern string) {
	p.t.Helper()
	testutil.Eventually(p.t, func() error {
		if text, _ := os.ReadFile(p.log); !regexp.MustCompile(pattern).Match(text) {
			return fmt.Errorf("no %q in the log of %v:\n%s", pattern, p.Args, text)
		}
		return nil
	})
}

// fetchText returns a page's status and body, or the error.
func fetchText(url string) string {
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: testutil.Patience}
	response, err := client.Get(url)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // a body cut short will not match
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

func awaitPage(t *testing.T, url, pattern string) {
	t.Helper()
	testutil.Eventually(t, func() error {
		if got := fetchText(url); !regexp.MustCompile(pattern).MatchString(got) {
			return fmt.Errorf("%s: no %q in %s", url, pattern, got)
		}
		return nil
	})
}

func TestUnregisteredProxiesOutliveTheAgentAndDrain(t *testing.T) {
	t.Parallel()
	agent := harness.StartServer(t)
	begun, release := make(chan struct{}), make(chan struct{})
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			close(begun)
			<-release
		}
		_, _ = io.WriteString(w, "db")
	}))
	t.Cleanup(app.Close)
	port := testutil.ReservePorts(t)
	db := startProxyCommand(t, agent.Command("connect", "proxy", "-service", "db", "-listen", fmt.Sprint("127.0.0.1:", port),
		"-service-addr", app.Listener.Addr().String(), "-register", "-register-id", "7"))
	web := startProxyCommand(t, agent.Command("connect", "proxy", "-service", "web", "-upstream", fmt.Sprint("db:", port+1)))
	url := fmt.Sprint("http://127.0.0.1:", port+1)
	awaitPage(t, url, "^200 db$")

	agent.Kill()
	web.awaitLog("cannot follow the plan")
	require.Equal(t, "200 db", fetchText(url))
	agent.Start()
	web.awaitLog("following the plan")
	awaitPage(t, url, "^200 db$")

	slow := make(chan string)
	go func() { slow <- fetchText(url + "/slow") }()
	<-begun
	require.Contains(t, fetchText(agent.URL()+"/v1/agent/services"), "db-proxy-7")
	require.NoError(t, db.Process.Signal(syscall.SIGTERM))
	awaitPage(t, agent.URL()+"/v1/agent/services", `^200 {}`)
	close(release)
	require.Equal(t, "200 db", <-slow)
	require.NoError(t, db.Wait())
}

func TestEnvoysCommandLineRunsTheProxy(t *testing.T) {
	t.Parallel()
	agent := harness.StartServer(t)
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.Header.Get("X-Forwarded-Client-Cert")+".")
	}))
	t.Cleanup(app.Close)
	appPort, port := app.Listener.Addr().(*net.TCPAddr).Port, testutil.ReservePorts(t)
	at := func(offset int) string { return fmt.Sprint("127.0.0.1:", port+offset) }
	_, _, err := agent.Client().ConfigEntries().Set(&api.ProxyConfigEntry{
		Kind: api.ProxyDefaults, Name: "global", Config: map[string]any{"protocol": "http"}, AccessLogs: &api.AccessLogsConfig{Enabled: true},
	}, nil)
	require.NoError(t, err)
	require.NoError(t, agent.Client().Agent().ServiceRegister(&api.AgentServiceRegistration{
		Name: "web", Port: appPort, Connect: &api.AgentServiceConnect{SidecarService: &api.AgentServiceRegistration{
			Port: port, Check: &api.AgentServiceCheck{TTL: "1h", Status: api.HealthPassing},
			Proxy: &api.AgentServiceConnectProxyConfig{
				Upstreams: []api.Upstream{{DestinationName: "web", LocalBindPort: port + 1}},
				Expose:    api.ExposeConfig{Paths: []api.ExposePath{{Path: "/health", LocalPathPort: appPort, ListenerPort: port + 2}}},
				Config:    map[string]any{"envoy_prometheus_bind_addr": at(3)},
			},
		}},
	}))
	arguments := []string{"connect", "envoy", "-sidecar-for", "web", "-admin-bind", at(4), "-prometheus-scrape-path", "/scrape", "-envoy-version", "1.30.1"}
	works := func(p runningProxy) {
		awaitPage(t, "http://"+at(1), `^200 By=.*;URI=spiffe://.*/svc/web\.$`)
		require.Equal(t, "200 .", fetchText("http://"+at(2)+"/health"))
		require.Contains(t, fetchText("http://"+at(2)+"/health/../other"), "404 no-route")
		awaitPage(t, "http://"+at(3)+"/scrape", `muster_proxy_requests_total{code="200",destination="web",role="inbound",source="web"}`)
		require.Equal(t, "200 LIVE\n", fetchText("http://"+at(4)+"/ready"))
		p.awaitLog(`"path":"/health"`)
	}

	p := startProxyCommand(t, agent.Command(append(arguments, "--", "-l", "debug", "--concurrency", "2")...))
	p.awaitLog("only Envoy has a use for: -envoy-version --concurrency 2\nRunning Muster's own proxy in place of Envoy.\n")
	works(p)
	taken := agent.Run("connect", "proxy", "-sidecar-for", "web")
	require.Equal(t, 1, taken.Code)
	require.Contains(t, taken.Stderr, "address already in use")
	require.NoError(t, p.Process.Signal(syscall.SIGINT))
	require.NoError(t, p.Wait())

	file := filepath.Join(t.TempDir(), "bootstrap.json")
	require.NoError(t, os.WriteFile(file, []byte(agent.MustRun(append(arguments, "-bootstrap")...)), 0o600))
	works(startProxyCommand(t, harness.Command(t, "connect", "proxy", "-bootstrap-file", file)))

	startProxyCommand(t, agent.Command("connect", "envoy", "-gateway", "ingress", "-register", "-service", "edge", "-admin-bind", "",
		"-address", fmt.Sprintf(`{{ "127.0.0.1" }}:%d`, port+5)))
	awaitPage(t, "http://"+at(5)+"/ready", "^200 LIVE")
	awaitPage(t, agent.URL()+"/v1/health/service/edge?passing", `"Kind": ?"ingress-gateway"`)

	for want, args := range map[string][]string{
		"Name the proxy":                       {"proxy"},
		"nothing":                              {"proxy", "-sidecar-for", "nothing"},
		"expected name:port":                   {"proxy", "-service", "a", "-upstream", "db"},
		"-listen and -service-addr":            {"proxy", "-service", "a", "-listen", ":1"},
		"go with -service alone":               {"proxy", "-sidecar-for", "web", "-upstream", "db:1"},
		"-register needs -gateway":             {"envoy", "-sidecar-for", "web", "-register"},
		"-expose-servers is not supported":     {"envoy", "-gateway", "mesh", "-expose-servers"},
		"the port must be a number from 1 to ": {"envoy", "-gateway", "mesh", "-register", "-address", "a:b"},
	} {
		result := agent.Run(append([]string{"connect"}, args...)...)
		require.Equal(t, 1, result.Code, args)
		require.Contains(t, result.Stderr, want)
	}
}

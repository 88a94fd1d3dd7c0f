//go:build clients

package clients

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

// The two ends of the link to the application's network namespace.
const (
	hostIP, podIP     = "10.77.0.1", "10.77.0.2"
	hostIPv6, podIPv6 = "fd77::1", "fd77::2"
	applicationUID    = 65534
)

// A pod is a network namespace, named by its path.
type pod string

func startPod(t *testing.T) pod {
	holder := command(t, t.TempDir(), "unshare", "--net", "sh", "-c", "echo; exec sleep infinity")
	ready, err := holder.StdoutPipe()
	must(t, err)
	must(t, holder.Start())
	t.Cleanup(func() { _ = holder.Wait() })
	_, err = bufio.NewReader(ready).ReadString('\n')
	must(t, err)
	p := pod(fmt.Sprintf("/proc/%d/ns/net", holder.Process.Pid))
	output, err := command(t, t.TempDir(), "sh", "-ec", fmt.Sprintf(`
		ip link add pod type veth peer name eth0 netns %d
		ip addr add %s/24 dev pod; ip addr add %s/64 dev pod nodad; ip link set pod up
		nsenter --net=%s sh -ec 'ip link set lo up; ip addr add %s/24 dev eth0; ip addr add %s/64 dev eth0 nodad
			ip link set eth0 up; ip route add default via %[2]s'`,
		holder.Process.Pid, hostIP, hostIPv6, p, podIP, podIPv6)).CombinedOutput()
	require.NoError(t, err, string(output))
	return p
}

// asApplication runs open on a thread whose sockets are in the pod, and belong to the application's user.
// The thread must live on afterwards, since the programs that it has started die with it.
func (p pod) asApplication(open func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, homeErr := os.Open("/proc/thread-self/ns/net")
	away, awayErr := os.Open(string(p))
	defer home.Close()
	defer away.Close()
	if err := errors.Join(homeErr, awayErr); err != nil {
		return err
	}
	if err := unix.Setns(int(away.Fd()), unix.CLONE_NEWNET); err != nil {
		return err
	}
	return errors.Join(unix.Setfsuid(applicationUID), open(), unix.Setfsuid(0), unix.Setns(int(home.Fd()), unix.CLONE_NEWNET))
}

func (p pod) dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	err = p.asApplication(func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

// getThrough returns the body at a URL, or "refused".
func getThrough(dial func(context.Context, string, string) (net.Conn, error), url string) func() (string, error) {
	return func() (string, error) {
		client := http.Client{Timeout: testutil.Patience, Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}
		response, err := client.Get(url)
		if err != nil {
			return "refused", nil
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		return string(body), err
	}
}

func serveName(t *testing.T, listener net.Listener, name string) {
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, name) })}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
}

// An application with no upstreams reaches the mesh by name, and is reached only through its proxy.
func TestTransparentProxyInANetworkNamespace(t *testing.T) {
	t.Parallel()
	p := startPod(t)
	agent := harness.StartServer(t, harness.Config{"client_addr": "0.0.0.0", "default_intention_policy": "deny"})
	dbPort, dbProxyPort := newPort(), newPort()
	db, err := net.Listen("tcp", fmt.Sprint(":", dbPort))
	must(t, err)
	serveName(t, db, "db")
	var web net.Listener
	must(t, p.asApplication(func() (err error) {
		web, err = net.Listen("tcp", ":8080")
		return err
	}))
	serveName(t, web, "web")

	listening := func(ip string, port int) *api.AgentServiceCheck {
		return &api.AgentServiceCheck{TCP: fmt.Sprintf("%s:%d", ip, port), Interval: "1s"}
	}
	backPort := newPort()
	must(t, agent.Client().Agent().ServiceRegister(&api.AgentServiceRegistration{
		Name: "db", Address: hostIP, Port: dbPort,
		Connect: &api.AgentServiceConnect{SidecarService: &api.AgentServiceRegistration{
			Port: dbProxyPort, Check: listening(hostIP, dbProxyPort),
			Proxy: &api.AgentServiceConnectProxyConfig{Upstreams: []api.Upstream{{DestinationName: "web", LocalBindPort: backPort}}},
		}},
	}))
	must(t, agent.Client().Agent().ServiceRegister(&api.AgentServiceRegistration{
		Name: "web", Address: podIP, Port: 8080,
		Check:   &api.AgentServiceCheck{HTTP: "http://" + podIP + ":8080/health", Interval: "1s"},
		Connect: &api.AgentServiceConnect{SidecarService: &api.AgentServiceRegistration{Check: listening(podIP, 21000)}},
	}))
	agent.MustRun("config", "write", writeFile(t, t.TempDir(), "web.hcl",
		`kind = "service-defaults", name = "web", mode = "transparent", expose { checks = true }`))
	await(t, "21500", func() (string, error) {
		checks, err := agent.Client().Agent().Checks()
		if err != nil {
			return "", err
		}
		return fmt.Sprint(checks["service:web"].ExposedPort), nil
	})
	for range 2 { // the second run replaces the first's rules
		agent.MustRun("connect", "redirect-traffic", "-proxy-id=web-sidecar-proxy", "-proxy-uid=0", "-netns="+string(p),
			"-consul-dns-ip="+hostIP, fmt.Sprint("-consul-dns-port=", agent.Ports.DNS))
	}
	rules, err := command(t, t.TempDir(), "nsenter", "--net="+string(p), "iptables", "-t", "nat", "-S").Output()
	must(t, err)
	require.Equal(t, 2, strings.Count(string(rules), "-j MUSTER_"), string(rules))
	require.Equal(t, 2, strings.Count(string(rules), "-j REDIRECT"), string(rules))

	address := fmt.Sprintf("-http-addr=%s:%d", hostIP, agent.Ports.HTTP)
	start(t, t.TempDir(), harness.Binary(), "connect", "proxy", address, "-sidecar-for=db")
	start(t, t.TempDir(), "nsenter", "--net="+string(p), harness.Binary(), "connect", "proxy", address, "-sidecar-for=web")

	resolver, err := p.dial(t.Context(), "udp", hostIP+":53")
	must(t, err)
	defer resolver.Close()
	reply, _, err := (&dns.Client{Timeout: testutil.Patience}).ExchangeWithConn(new(dns.Msg).SetQuestion("db.virtual.consul.", dns.TypeA), &dns.Conn{Conn: resolver})
	must(t, err)
	require.Len(t, reply.Answer, 1)
	toDB := getThrough(p.dial, fmt.Sprintf("http://%s:80/", reply.Answer[0].(*dns.A).A))

	agent.MustRun("intention", "create", "-allow", "web", "db")
	await(t, "db", toDB)
	agent.MustRun("intention", "delete", "web", "db")
	await(t, "refused", toDB)

	// What is not in the mesh passes through, until the mesh entry forbids that.
	toOutside := getThrough(p.dial, fmt.Sprintf("http://%s:%d/", hostIP, dbPort))
	await(t, "db", toOutside)
	agent.MustRun("config", "write", writeFile(t, t.TempDir(), "mesh.hcl", `kind = "mesh", transparent_proxy { mesh_destinations_only = true }`))
	await(t, "refused", toOutside)
	await(t, "refused", getThrough(p.dial, fmt.Sprintf("http://[%s]:%d/", hostIPv6, dbPort)))

	// From outside, only the mesh and the agent's check get in.
	agent.MustRun("intention", "create", "-allow", "db", "web")
	await(t, "web", getThrough(nil, fmt.Sprintf("http://127.0.0.1:%d/", backPort)))
	await(t, "refused", getThrough(nil, "http://"+podIP+":8080/"))
	await(t, "refused", getThrough(nil, "http://["+podIPv6+"]:8080/"))
	await(t, "passing", func() (string, error) {
		status, _, err := agent.Client().Agent().AgentHealthServiceByID("web")
		return status, err
	})
}

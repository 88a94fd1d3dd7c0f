package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

func dialPort(t *testing.T, network string, port int) net.Conn {
	t.Helper()
	conn, err := net.Dial(network, fmt.Sprint("127.0.0.1:", port))
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(testutil.Patience)))
	return conn
}

func awaitHangUp(t *testing.T, conn net.Conn) {
	t.Helper()
	if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the agent keeps its connection on %s open", conn.RemoteAddr())
	}
}

func TestLimits(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, 1, 1, harness.Config{
		"limits":      harness.Config{"https_handshake_timeout": "1s", "rpc_handshake_timeout": "1s", "kv_max_value_size": 8},
		"http_config": harness.Config{"max_header_bytes": 1024},
	})
	server, client := cluster.Servers[0], cluster.Clients[0]
	server.Configure(harness.Config{"ports": harness.Config{"https": server.Ports.HTTPS}})
	cluster.Start()
	set := func(a *harness.Agent, limits harness.Config) {
		a.Configure(harness.Config{"limits": limits})
		a.MustRun("reload")
	}
	silent := []net.Conn{dialPort(t, "tcp", server.Ports.HTTPS), dialPort(t, "tcp", server.Ports.Server)}

	client.MustRun("kv", "put", "k", "12345678")
	expectRun(t, client, 1, "413", "kv", "put", "k", "123456789")
	expectRun(t, client, 1, "431", "members", "-token", strings.Repeat("x", 16<<10))

	// A server's rate holds whichever agent is asked, and writes do not use up reads.
	set(server, harness.Config{"request_limits": harness.Config{"mode": "enforcing", "write_rate": 0.001}})
	client.Run("kv", "put", "k")
	expectRun(t, client, 1, "429.*write_rate", "kv", "put", "k")
	expectRun(t, server, 1, "429.*write_rate", "kv", "put", "k")
	client.MustRun("catalog", "nodes")
	set(server, harness.Config{"request_limits": nil})

	set(client, harness.Config{"rpc_rate": 0.001, "rpc_max_burst": 1})
	client.Run("kv", "put", "k")
	expectRun(t, client, 1, "429.*rpc_rate", "kv", "put", "k")
	set(client, harness.Config{"rpc_rate": -1})
	client.MustRun("kv", "put", "k")

	set(client, harness.Config{"http_max_conns_per_client": 2})
	held := []net.Conn{dialPort(t, "tcp", client.Ports.HTTP), dialPort(t, "tcp", client.Ports.HTTP), dialPort(t, "tcp", client.Ports.HTTP)}
	awaitStatus := func(want int) {
		t.Helper()
		testutil.Eventually(t, func() error {
			response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get(client.URL() + "/v1/agent/members")
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if response.StatusCode != want {
				return fmt.Errorf("got %s, want %d", response.Status, want)
			}
			return nil
		})
	}
	awaitStatus(http.StatusTooManyRequests)
	for _, conn := range held {
		conn.Close()
	}
	awaitStatus(http.StatusOK)

	// The first client has the one connection, and keeps it.
	set(server, harness.Config{"rpc_max_conns_per_client": 1})
	second := harness.New(t, "second", cluster.Join()).Start()
	server.WaitLog("too many concurrent connections.*rpc_max_conns_per_client")
	putKey(t, client, "k")
	set(server, harness.Config{"rpc_max_conns_per_client": -1})
	second.WaitHealthy("second")

	// Garbage costs only its own connection or packet.
	random := rand.NewChaCha8([32]byte{})
	for _, first := range []byte{0x00, 0x01, 0x0a, 0x16, 0xff} {
		garbage := bytes.Repeat([]byte{first}, 1200)
		_, err := random.Read(garbage[1:])
		must(t, err)
		for _, port := range []int{server.Ports.LAN, server.Ports.WAN, server.Ports.DNS} {
			_, err := dialPort(t, "udp", port).Write(garbage)
			must(t, err)
		}
		for _, port := range []int{server.Ports.Server, server.Ports.LAN, server.Ports.WAN, server.Ports.DNS, server.Ports.HTTP} {
			conn := dialPort(t, "tcp", port)
			_, _ = conn.Write(garbage) // the agent may hang up first
			_ = conn.(*net.TCPConn).CloseWrite()
			awaitHangUp(t, conn)
		}
	}
	putKey(t, second, "k")
	if answer, err := server.Lookup("consul.service.consul", dns.TypeA); err != nil || len(answer.Answer) != 1 {
		t.Errorf("after garbage, DNS gives %v, %v", answer, err)
	}
	for _, conn := range silent {
		awaitHangUp(t, conn)
	}
}

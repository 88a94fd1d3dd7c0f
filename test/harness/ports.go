package harness

import (
	"fmt"
	"testing"

	"muster/internal/lib/testutil"
)

// Ports are the ports of one agent.
type Ports struct{ HTTP, HTTPS, DNS, LAN, WAN, Server int }

func reservePorts(t testing.TB) Ports {
	t.Helper()
	first := testutil.ReservePorts(t)
	return Ports{first, first + 1, first + 2, first + 3, first + 4, first + 5}
}

// ServeGRPC opens the agent's two gRPC ports at its next start, and returns their addresses.
func (a *Agent) ServeGRPC() (plain, secure string) {
	a.t.Helper()
	first := testutil.ReservePorts(a.t)
	a.Configure(Config{"ports": Config{"grpc": first, "grpc_tls": first + 1}})
	return loopback(first), loopback(first + 1)
}

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

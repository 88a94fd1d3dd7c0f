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

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

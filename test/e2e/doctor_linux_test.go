package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

// In namespaces of its own, an agent can have a tiny disk, and listen on every address without harm.
func TestDoctorOnASmallDiskAndAnOpenAPI(t *testing.T) {
	t.Parallel()
	socket := "unix://" + filepath.Join(t.TempDir(), "s")
	a := harness.New(t, "cramped", harness.Config{"server": true, "bootstrap": true, "addresses": harness.Config{"http": "0.0.0.0 " + socket}})
	isolate := []string{"unshare", "--map-root-user", "--mount", "--net", "sh", "-ec",
		`PATH=$PATH:/sbin:/usr/sbin; ip link set lo up; mount -t tmpfs -o size=64m none "$0"; head -c 57m /dev/zero >"$0/filler"; exec "$@"`, a.DataDir}
	if output, err := exec.Command(isolate[0], append(isolate[1:], "true")...).CombinedOutput(); err != nil {
		t.Skipf("this needs user namespaces and iproute2: %v: %s", err, output)
	}
	runThrough(t, a, append(isolate, harness.Binary())...)
	testutil.Eventually(t, func() error {
		result := a.Run("doctor", "-http-addr="+socket)
		if result.Code != 1 || !strings.Contains(result.Stdout, "[low-disk]") || !strings.Contains(result.Stdout, "[open-api]") {
			return fmt.Errorf("%+v", result)
		}
		return nil
	})
}

func TestDoctorOnAServerBehindABadNetwork(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1, 0)
	leader := c.Servers[0]
	replica := harness.New(t, "replica", c.Join(), harness.Config{"server": true, "read_replica": true, "advertise_addr": "127.0.0.2"})
	forwardPort(t, replica.Ports.LAN)
	replica.Start()

	awaitDiagnosis(t, leader, 1, "server-unreachable replica")
	awaitDiagnosis(t, replica, 1, "server-unreachable replica")
	port := forwardPort(t, replica.Ports.Server)
	replica.WaitLeader()
	awaitDiagnosis(t, leader, 0)

	port.stall.Lock()
	defer port.stall.Unlock()
	awaitDiagnosis(t, leader, 1, "server-lagging replica")
}

// A forwarder passes a TCP port of 127.0.0.2 on to the same one of 127.0.0.1.
type forwarder struct {
	stall sync.RWMutex // locked, it holds up the connections that carry the log
}

func forwardPort(t *testing.T, port int) *forwarder {
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.2:", port))
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	f := new(forwarder)
	go func() {
		for caller, err := listener.Accept(); err == nil; caller, err = listener.Accept() {
			go f.forward(caller, port)
		}
	}()
	return f
}

func (f *forwarder) forward(caller net.Conn, port int) {
	defer caller.Close()
	callee, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return
	}
	defer callee.Close()
	go func() {
		_, _ = io.Copy(caller, callee)
		caller.Close()
	}()
	buffer, carriesLog := make([]byte, 32<<10), false
	for n, err := caller.Read(buffer); err == nil; n, err = caller.Read(buffer) {
		if carriesLog = carriesLog || bytes.Contains(buffer[:n], []byte("PrevLogEntry")); carriesLog {
			f.stall.RLock()
			f.stall.RUnlock() //nolint:staticcheck // waiting is the point
		}
		if _, err := callee.Write(buffer[:n]); err != nil {
			return
		}
	}
}

//go:build root && linux

package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

// giveDisk puts an agent's data directory on a file system of its own.
func giveDisk(t *testing.T, a *harness.Agent, megabytes int) {
	must(t, syscall.Mount("tmpfs", a.DataDir, "tmpfs", 0, fmt.Sprintf("size=%dm", megabytes)))
	t.Cleanup(func() { must(t, syscall.Unmount(a.DataDir, syscall.MNT_DETACH)) })
}

// fillDisk leaves no space on a disk from giveDisk.
func fillDisk(t *testing.T, a *harness.Agent) (empty func()) {
	filler, err := os.CreateTemp(a.DataDir, "filler")
	must(t, err)
	defer filler.Close()
	for err == nil {
		_, err = filler.Write(make([]byte, 1<<20))
	}
	require.ErrorIs(t, err, syscall.ENOSPC)
	return func() { must(t, os.Remove(filler.Name())) }
}

func withPIDFile(a *harness.Agent) {
	a.Configure(harness.Config{"pid_file": filepath.Join(a.ConfigDir, "pid")})
}

// delaySyncs holds up each sync of an agent that was started withPIDFile.
func delaySyncs(t *testing.T, a *harness.Agent, delay time.Duration) (mend func()) {
	pid, err := os.ReadFile(filepath.Join(a.ConfigDir, "pid"))
	must(t, err)
	strace := exec.Command("strace", "-f", "-qq", "-o", os.DevNull, "-p", string(pid), "-e", "trace=fsync,fdatasync",
		"-e", fmt.Sprint("inject=fsync,fdatasync:delay_enter=", delay.Microseconds()))
	must(t, strace.Start())
	mend = sync.OnceFunc(func() {
		_ = strace.Process.Kill()
		_ = strace.Wait()
	})
	t.Cleanup(mend)
	testutil.Eventually(t, func() error {
		threads, _ := filepath.Glob("/proc/" + string(pid) + "/task/*/status")
		for _, path := range threads {
			if status, _ := os.ReadFile(path); bytes.Contains(status, []byte("TracerPid:\t0\n")) {
				return errors.New("strace has not attached yet")
			}
		}
		return nil
	})
	return mend
}

func putLarge(t *testing.T, a *harness.Agent, key func(int) string, times int) {
	t.Helper()
	kv := a.Client().KV()
	for i := range times {
		must(t, errorOf(kv.Put(&api.KVPair{Key: key(i), Value: bytes.Repeat([]byte{byte(i)}, 500_000)}, nil)))
	}
}

func oneKey(int) string { return "large" }

func TestRootWritesResumeWhenTheLeadersDiskHangs(t *testing.T) {
	c := harness.NewCluster(t, 3, 1)
	for _, a := range c.Servers {
		withPIDFile(a)
	}
	client, victim := c.Start().Clients[0], c.Leader()
	session, _, err := client.Client().Session().CreateNoChecks(&api.SessionEntry{TTL: "10s"}, nil)
	must(t, err)

	mend := delaySyncs(t, victim, time.Hour)
	done := stopwatch(t, "a write through every agent")
	for _, a := range append(c.Clients, c.Servers...) {
		putValue(t, a.Client(), "key", a.Name())
		renewed, _, err := a.Client().Session().Renew(session, nil)
		must(t, err)
		require.NotNil(t, renewed)
	}
	done()
	awaitDiagnosis(t, client, 2, "disk-fault "+victim.Name())
	putValue(t, client.Client(), "key", "last")
	awaitAs(t, victim, "", "GET /v1/kv/key?stale&raw", "200 last")

	mend()
	awaitDiagnosis(t, client, 0)
}

func TestRootAFollowerWhoseDiskHangsPassesReadsOnAndCanBeStopped(t *testing.T) {
	c := harness.NewCluster(t, 3, 0)
	for _, a := range c.Servers {
		withPIDFile(a)
	}
	leader, stuck := c.Start().Leader(), c.Servers[0]
	if stuck == leader {
		stuck = c.Servers[1]
	}
	mend := delaySyncs(t, stuck, time.Hour)
	putValue(t, leader.Client(), "key", "new")
	awaitAs(t, stuck, "", "GET /v1/kv/key?stale&raw", "200 new")
	awaitDiagnosis(t, leader, 2, "disk-fault "+stuck.Name())

	stuck.Signal(syscall.SIGTERM)
	stuck.WaitLog("could not close the Raft log.*hangs")
	mend()
	stuck.WaitExit()
}

func TestRootSlowDisksEverywhereCauseNoElection(t *testing.T) {
	c := harness.NewCluster(t, 3, 0, harness.Config{"performance": harness.Config{"raft_multiplier": 3}})
	for _, a := range c.Servers {
		withPIDFile(a)
	}
	leader := c.Start().Leader()
	for _, a := range c.Servers {
		delaySyncs(t, a, time.Second)
	}
	for i, a := range c.Servers {
		putValue(t, a.Client(), "key", fmt.Sprint(i))
		awaitAs(t, a, "", "GET /v1/kv/key?stale&raw", fmt.Sprint("200 ", i))
	}
	leader.WaitLog("is slow or hangs")
	putValue(t, leader.Client(), "key", "last")
	require.NotContains(t, leader.Log(), "giving up the lead")
}

func TestRootNothingStaleIsServedForAFollowerWithAFullDisk(t *testing.T) {
	c := closedCluster(t, 3, 4, withTokens(harness.Config{"initial_management": rootToken, "agent": rootToken, "dns": rootToken}))
	for _, a := range c.Servers {
		giveDisk(t, a, 32)
	}
	leader, stuck := c.Start().Leader(), c.Servers[0]
	if stuck == leader {
		stuck = c.Servers[1]
	}
	place := func(address string) {
		must(t, errorOf(leader.Client().Catalog().Register(&api.CatalogRegistration{
			Node: "outside", Address: address, Service: &api.AgentService{Service: "web"},
		}, nil)))
	}
	awaitAddress := func(address string) {
		for _, a := range c.Agents() {
			waitFirstAddress(t, a, "web.service.consul", address)
			awaitAs(t, a, rootToken, "GET /v1/health/service/web?stale", "200 .*"+address)
			awaitAs(t, a, rootToken, "GET /v1/health/service/web?cached&stale", "200 .*"+address)
		}
	}
	token := grant(t, leader, `agent_prefix "" { policy = "read" } operator = "read" key_prefix "" { policy = "read" }`)
	awaitToken := func(status string) {
		for _, a := range c.Agents() {
			for _, path := range []string{"agent/self", "kv/key?stale", "operator/raft/configuration?stale"} {
				awaitAs(t, a, token.SecretID, "GET /v1/"+path, status)
			}
		}
	}
	place("192.0.2.1")
	putValue(t, leader.Client(), "key", "1")
	awaitAddress("192.0.2.1")
	awaitToken("200")

	empty := fillDisk(t, stuck)
	putLarge(t, leader, oneKey, 5) // more than its log has set aside
	stuck.WaitLog("cannot write the Raft log")
	place("192.0.2.2")
	revoke(t, leader, token)
	done := stopwatch(t, "a move and a revocation on every agent")
	awaitAddress("192.0.2.2")
	awaitToken("403")
	done()

	empty()
	stuck.WaitLog("can be written again")
}

func TestRootOverwritingALargeKeyNeverFillsTheDisks(t *testing.T) {
	for megabytes, writes := range map[int]int{400: 2000, 48: 400} {
		t.Run(fmt.Sprint(megabytes), func(t *testing.T) {
			c := harness.NewCluster(t, 3, 0)
			for _, a := range c.Servers {
				giveDisk(t, a, megabytes)
			}
			c.Start()
			var largest int64
			for range writes / 10 {
				putLarge(t, c.Servers[0], oneKey, 10)
				for _, a := range c.Servers {
					largest = max(largest, sizeOf(filepath.Join(a.DataDir, "raft", "log")))
				}
			}
			t.Logf("the largest log had %d MB", largest>>20)
			require.Less(t, largest, int64(256e6))
			c.Servers[0].Restart()
			putLarge(t, c.Servers[0], oneKey, 1)
		})
	}
}

func sizeOf(dir string) (size int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, _ error) error {
		if info != nil { // or it has just been removed
			size += info.Size()
		}
		return nil
	})
	return size
}

func TestRootAFullDiskIsFreedFromTheReserve(t *testing.T) {
	c := harness.NewCluster(t, 1, 0)
	a := c.Servers[0]
	giveDisk(t, a, 200)
	c.Start()
	putLarge(t, a, oneKey, 50)
	fillDisk(t, a)
	for range 100 {
		testutil.Eventually(t, func() error {
			return errorOf(a.Client().KV().Put(&api.KVPair{Key: "large", Value: make([]byte, 500_000)}, nil))
		})
	}
}

func TestRootAStartThatCannotWriteSaysSo(t *testing.T) {
	c := harness.NewCluster(t, 1, 0)
	a := c.Servers[0]
	giveDisk(t, a, 12) // too small for a reserve
	c.Start()
	empty := fillDisk(t, a)
	testutil.Eventually(t, func() error {
		if askAs(a, "", "PUT /v1/kv/key", strings.Repeat("x", 500_000)) == "200 true\n" || !strings.Contains(a.Log(), "cannot write the Raft log") {
			return errors.New("the log still has room")
		}
		return nil
	})
	a.Stop()
	a.Launch()
	require.Equal(t, 1, a.WaitExit())
	require.Contains(t, a.Log(), "no space left on device")

	empty()
	c.Start()
}

func TestRootAServerCatchesUpOverASlowLink(t *testing.T) {
	c := harness.StartCluster(t, 1, 0)
	leader := c.Servers[0]
	replica := harness.New(t, "replica", c.Join(), harness.Config{"server": true, "read_replica": true, "advertise_addr": "127.0.0.2"})
	forwardPort(t, replica.Ports.LAN)
	forwardSlowly(t, replica.Ports.Server, 2_000_000)
	putLarge(t, leader, strconv.Itoa, 70)
	applied := func(a *harness.Agent) int {
		self, err := a.Client().Agent().Self()
		must(t, err)
		index, _ := strconv.Atoi(fmt.Sprint(self["Stats"]["raft"].(map[string]any)["applied_index"]))
		return index
	}
	end := applied(leader)
	replica.Start()
	for _, index := range []int{end / 2, end} {
		testutil.Eventually(t, func() error {
			if got := applied(replica); got < index {
				return fmt.Errorf("the replica has %d of %d entries", got, end)
			}
			return nil
		})
	}
}

// forwardSlowly is forwardPort with a limit on what each caller sends.
func forwardSlowly(t *testing.T, port, bytesPerSecond int) {
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.2:", port))
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	forward := func(caller net.Conn) {
		defer caller.Close()
		callee, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
		if err != nil {
			return
		}
		defer callee.Close()
		go func() { _, _ = io.Copy(caller, callee) }()
		for err == nil {
			_, err = io.CopyN(callee, caller, int64(bytesPerSecond/20))
			time.Sleep(time.Second / 20)
		}
	}
	go func() {
		for caller, err := listener.Accept(); err == nil; caller, err = listener.Accept() {
			go forward(caller)
		}
	}()
}

package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

func TestALeaderThatWakesFromAFreezeGivesNoOldValue(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, 0)
	for round := range 3 {
		frozen, other := c.Leader(), c.Servers[0]
		if other == frozen {
			other = c.Servers[1]
		}
		putValue(t, frozen.Client(), "key", "old")
		frozen.Pause()
		testutil.Eventually(t, func() error {
			if other.WaitLeader() == frozen.ServerAddr() {
				return fmt.Errorf("%s still follows the frozen leader", other.Name())
			}
			return errorOf(other.Client().KV().Put(&api.KVPair{Key: "key", Value: []byte("new")}, nil))
		})
		// The kernel holds these, so that they are the first that the leader sees.
		var readers []net.Conn
		for range 20 {
			conn := dialPort(t, "tcp", frozen.Ports.HTTP)
			must(t, errorOf(io.WriteString(conn, "GET /v1/kv/key?raw HTTP/1.0\r\n\r\n")))
			readers = append(readers, conn)
		}
		frozen.Resume()
		for _, conn := range readers {
			response, err := http.ReadResponse(bufio.NewReader(conn), nil)
			must(t, err)
			value, err := io.ReadAll(response.Body)
			must(t, err)
			response.Body.Close()
			require.Equal(t, "new", string(value), "round %d", round)
		}
	}
}

func TestEveryServerReportsWhetherTheClusterIsHealthy(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, 0, harness.Config{"telemetry": harness.Config{"prometheus_retention_time": "1h", "disable_hostname": true}})
	awaitGauge := func(value string, servers ...*harness.Agent) {
		t.Helper()
		for _, a := range servers {
			testutil.Eventually(t, func() error {
				if !strings.Contains(askAs(a, "", "GET /v1/agent/metrics?format=prometheus", ""), "\nconsul_autopilot_healthy "+value+"\n") {
					return fmt.Errorf("the gauge of %s is not %s", a.Name(), value)
				}
				return nil
			})
		}
	}
	awaitGauge("1", c.Servers...)
	awaitRun(t, c.Servers[0], "Success", "operator", "raft", "transfer-leader", "-id", "server1")
	c.Servers[2].Kill()
	awaitGauge("0", c.Servers[:2]...)
	awaitRun(t, c.Servers[0], "Success", "operator", "raft", "transfer-leader", "-id", "server2")
	c.Start()
	awaitGauge("1", c.Servers...)
}

func TestSnapshotSettingsAreReloaded(t *testing.T) {
	t.Parallel()
	a := harness.StartServer(t, harness.Config{"raft_snapshot_interval": "1h"})
	a.Configure(harness.Config{"raft_snapshot_interval": "100ms", "raft_snapshot_threshold": 1, "raft_trailing_logs": 1})
	a.MustRun("reload")
	a.WaitLog("compacting logs")
	snapshots, err := filepath.Glob(filepath.Join(a.DataDir, "raft", "snapshots", "*"))
	must(t, err)
	require.NotEmpty(t, snapshots)
}

func TestADeadServerOfThreeKeepsItsVote(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, 0)
	// Autopilot has had its chance once it removes a replica that died after the voter.
	replica := addServer(t, c, "replica", harness.Config{"read_replica": true})
	waitRole(t, c.Servers[2], "replica", true, false)
	c.Servers[0].Kill()
	waitListed(t, "replica server1:failed server2 server3", c.Servers[1:]...)
	replica.Kill()
	waitListed(t, "replica:left server1:failed server2 server3", c.Servers[2])

	c.Servers[1].Kill()
	c.Servers[0].Start()
	awaitRun(t, c.Servers[0], "Success", "kv", "put", "key", "1")
}

func TestADamagedLastWriteIsLogged(t *testing.T) {
	t.Parallel()
	a := harness.StartServer(t)
	a.Stop()
	path := filepath.Join(a.DataDir, "raft", "log", "000000000001.segment")
	data, err := os.ReadFile(path)
	must(t, err)
	lastBlock := (len(bytes.TrimRight(data, "\x00")) - 1) / 4096 * 4096
	data[lastBlock] ^= 1
	must(t, os.WriteFile(path, data, 0o600))
	a.Start().WaitLog("dropped the last write")
}

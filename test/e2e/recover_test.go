package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

func recoverWith(flags ...string) []string {
	return append([]string{"operator", "raft", "recover"}, flags...)
}

// One of two servers dies. A client's operator gets the quorum back, and a
// replacement that came up meanwhile under the old name joins by itself.
func TestOneOfTwoServersIsLost(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 2, 1, harness.Config{"performance": harness.Config{"rpc_hold_timeout": "2s"}})
	survivor, lost, client := c.Servers[0], c.Servers[1], c.Clients[0]
	client.MustRun("kv", "put", "before", "1")
	expectRun(t, client, 1, "nothing to recover", recoverWith("-yes")...)

	lost.Kill()
	expectRun(t, client, 1, "muster operator raft recover", "force-leave", lost.Name())
	lost.Wipe()
	lost.Start()
	expectRun(t, lost, 0, `(?s)server1 .* its log is kept.*server2 .* is dropped.*No acknowledged write can be lost`, recoverWith("-dry-run")...)
	expectRun(t, client, 1, "Nothing was changed", recoverWith()...)
	awaitRun(t, survivor, `server2 .* true`, "operator", "raft", "list-peers", "-stale")

	done := stopwatch(t, "from the command to a write")
	answered := client.Command(recoverWith()...)
	answered.Stdin = strings.NewReader("yes\r\n")
	wantPhrases(t, harness.Run(t, answered).Stdout, "Recovered: server1 leads")
	awaitRun(t, client, "Success", "kv", "put", "after", "2")
	done()
	waitVoting(t, c.Servers...)
	awaitRun(t, lost, "^1$", "kv", "get", "-stale", "before")
	expectRun(t, client, 0, "recovered .*no write was lost", "operator", "history", survivor.Name())
}

// Two of three die, and come back with their disks after the third has gone on.
func TestTheOldMajorityIsFenced(t *testing.T) {
	t.Parallel()
	const token = "5f1c1b7e-0000-4000-8000-000000000001"
	c := harness.NewCluster(t, 3, 0, harness.Config{"acl": harness.Config{
		"enabled": true, "default_policy": "deny", "tokens": harness.Config{"initial_management": token, "agent": token},
	}})
	for _, server := range c.Servers {
		server.Token = token
	}
	c.Start()
	survivor := c.Servers[0]
	survivor.MustRun("kv", "put", "before", "1")
	awaitRun(t, survivor, "^1$", "kv", "get", "-stale", "before")
	c.Servers[1].Kill()
	c.Servers[2].Kill()
	survivor.Stop()
	survivor.Start() // it has to know its tokens without a leader

	expectRun(t, survivor, 1, "Permission denied|ACL not found", recoverWith("-token=stranger", "-yes", "-accept-data-loss")...)
	expectRun(t, survivor, 1, "(?s)only 1 of 3 voters.*-accept-data-loss", "force-leave", "-recover", "-yes", "server2")
	expectRun(t, survivor, 1, "not among the servers that are missing", "force-leave", "-recover", "-yes", "-accept-data-loss", "server1")
	survivor.MustRun("force-leave", "-recover", "-yes", "-accept-data-loss", "server2")
	survivor.MustRun("kv", "put", "after", "2")

	c.Start()
	for _, fenced := range c.Servers[1:] {
		fenced.WaitLog(`set its own aside.*raft\.before-recovery-`)
		awaitRun(t, fenced, "^2$", "kv", "get", "-stale", "after")
	}
	waitVoting(t, c.Servers...)
}

// Wherever a kill lands in a recovery, running the command again ends in one
// cluster with every acknowledged write.
func TestKillsInsideARecovery(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 4, 0, harness.Config{"autopilot": harness.Config{"cleanup_dead_servers": false}})
	survivors, args := c.Servers[:2], recoverWith("-yes", "-accept-data-loss")
	for i, step := range []string{"frozen for a recovery", "recovering the cluster from this server", "set its own aside"} {
		c.Start()
		awaitRun(t, survivors[0], "Success", "kv", "put", fmt.Sprint("round/", i), "1")
		c.Servers[2].Kill()
		c.Servers[3].Kill()

		cutOff := survivors[0].Command(args...)
		killer := killOnLog(t, step, survivors...)
		must(t, cutOff.Start())
		killer()
		_ = cutOff.Wait()
		for _, server := range survivors {
			server.Start()
		}
		testutil.Eventually(t, func() error {
			if again := survivors[0].Run(args...); again.Code != 0 && !strings.Contains(again.Stderr, "the cluster has a leader") {
				return fmt.Errorf("after a kill at %q: %+v", step, again)
			}
			return nil
		})
		waitVoting(t, survivors...)
		for _, server := range survivors {
			awaitRun(t, server, fmt.Sprintf(`\A(round/\d\n){%d}\z`, i+1), "kv", "get", "-stale", "-keys", "round/")
		}
	}
}

// killOnLog returns a function that kills all the agents as soon as one logs the text anew.
func killOnLog(t *testing.T, text string, agents ...*harness.Agent) func() {
	logged := func() (times int) {
		for _, a := range agents {
			times += strings.Count(a.Log(), text)
		}
		return times
	}
	before := logged()
	return func() {
		t.Helper()
		// Eventually looks too seldom: the whole recovery takes milliseconds.
		for deadline := time.Now().Add(testutil.Patience); logged() == before; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("nobody logged %q", text)
			}
		}
		for _, a := range agents {
			a.Kill()
		}
	}
}

func TestPeersFile(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 2, 0)
	survivor := c.Servers[0]
	survivor.MustRun("kv", "put", "before", "1")
	c.Servers[1].Kill()
	survivor.Kill()
	path := filepath.Join(survivor.DataDir, "raft", "peers.json")
	peers := fmt.Sprintf(`[{"id": %q, "address": %q, "non_voter": false}]`, nodeIDOf(t, survivor), survivor.ServerAddr())
	must(t, os.WriteFile(path, []byte(peers), 0o600))
	survivor.Start()
	awaitRun(t, survivor, "^1$", "kv", "get", "before")
	survivor.WaitLog("peers.json was deleted")
	waitVoting(t, survivor)
}

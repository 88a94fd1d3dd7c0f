package e2e

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/consul/api"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

func TestSnapshotsThroughAClient(t *testing.T) {
	t.Parallel()
	cluster := newSampleCluster(t, 2, 1)
	backups := filepath.Join(t.TempDir(), "backups")
	cluster.Servers[1].Configure(harness.Config{"snapshot_schedule": harness.Config{"interval": "500ms", "path": backups, "retain": 2}})
	cluster.Start()
	agent := cluster.Clients[0]
	client := agent.Client()
	putSample(t, agent)
	noise := make([]byte, 400<<10) // so that the archive takes several chunks
	for i := range 4 {
		rand.Read(noise)
		putValue(t, client, fmt.Sprint("noise/", i), string(noise))
	}
	putValue(t, client, "version", "saved")

	file := filepath.Join(t.TempDir(), "backup.snap")
	expectRun(t, agent, 1, "Permission denied", "snapshot", "save", "-token", sampleSecret, file)
	expectRun(t, agent, 0, `Saved and verified snapshot to index \d+`, "snapshot", "save", file)
	expectRun(t, agent, 0, `(?s)Datacenter +dc1.*\nkv +7 .*Key Name.*\nnoise +4 `, "snapshot", "inspect", "-kvdepth=1", file)
	putValue(t, client, "version", "later")

	// Nothing but a whole archive, sent with a management token, changes anything.
	expectRun(t, agent, 1, "Permission denied", "snapshot", "restore", "-token", sampleSecret, file)
	whole, err := os.ReadFile(file)
	must(t, err)
	damaged := bytes.Clone(whole)
	damaged[len(damaged)/2] ^= 1
	for cause, data := range map[string][]byte{"cut short": whole[:len(whole)/2], "cannot read": damaged} {
		bad := filepath.Join(t.TempDir(), "bad.snap")
		must(t, os.WriteFile(bad, data, 0o600))
		expectRun(t, agent, 1, "nothing was restored.*"+cause, "snapshot", "restore", bad)
	}
	must(t, hasValue(client, "version", "later"))

	// A restore wakes a waiting query, with an index that has not fallen.
	_, before, err := client.KV().Get("version", nil)
	must(t, err)
	woken := make(chan error, 1)
	go func() {
		pair, after, err := client.KV().Get("version", &api.QueryOptions{WaitIndex: before.LastIndex})
		if err == nil && (string(pair.Value) != "saved" || after.LastIndex <= before.LastIndex) {
			err = fmt.Errorf("got %q at index %d, after %d", pair.Value, after.LastIndex, before.LastIndex)
		}
		woken <- err
	}()
	expectRun(t, agent, 0, "Restored snapshot", "snapshot", "restore", file)
	must(t, <-woken)
	for _, server := range cluster.Servers { // the follower passes it on
		expectRun(t, server, 0, "Restored snapshot", "snapshot", "restore", file)
	}
	wantSample(t, agent)
	for _, a := range cluster.Agents() {
		agent.WaitHealthy(a.Name())
	}

	cluster.Servers[1].WaitLog(`(?s)(saved the scheduled snapshot.*){3}`)
	testutil.Eventually(t, func() error {
		if kept, _ := filepath.Glob(filepath.Join(backups, "*.snap")); len(kept) != 2 {
			return fmt.Errorf("the schedule keeps %q", kept)
		}
		return nil
	})

	// Without a quorum, a stale save still works, and fills a new cluster.
	cluster.Servers[1].Kill()
	expectRun(t, cluster.Servers[0], 0, "Saved and verified", "snapshot", "save", "-stale", "-append-filename", "dc,node", file)
	fresh := newSampleCluster(t, 1, 0)
	fresh.Servers[0].Configure(harness.Config{"node_name": "rebuilt"})
	rebuilt := fresh.Start().Servers[0]
	rebuilt.MustRun("snapshot", "restore", filepath.Join(filepath.Dir(file), "backup-dc1-server1.snap"))
	wantSample(t, rebuilt)
	rebuilt.WaitHealthy("rebuilt")
}

func TestSnapshotOfAnotherDatacenter(t *testing.T) {
	t.Parallel()
	far := harness.StartServer(t, harness.Config{"datacenter": "dc2"})
	near := harness.StartServer(t, harness.Config{"retry_join_wan": []string{far.WANAddr()}})
	putValue(t, far.Client(), "place", "far")
	file := filepath.Join(t.TempDir(), "dc2.snap")
	awaitRun(t, near, "Saved and verified", "snapshot", "save", "-datacenter", "dc2", file)
	putValue(t, far.Client(), "place", "changed")
	near.MustRun("snapshot", "restore", "-datacenter", "dc2", file)
	must(t, hasValue(far.Client(), "place", "far"))
	must(t, hasValue(near.Client(), "place", ""))
}

const consulFixture = "../../internal/server/snapshot/testdata/consul-1.7.3.snap"

func TestRestoreConsulsArchive(t *testing.T) {
	t.Parallel()
	server := newSampleCluster(t, 1, 0).Start().Servers[0]
	expectRun(t, server, 0, `(?s)Restored snapshot.*service/leader +patroni`, "snapshot", "restore", consulFixture)
	expectRun(t, server, 0, `"Protocol": "http"`, "config", "read", "-kind", "service-defaults", "-name", "web")
	wantSample(t, server)
	server.WaitHealthy(server.Name())
}

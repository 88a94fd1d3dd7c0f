package e2e

import (
	"archive/zip"
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/test/harness"
)

var writeFixture = flag.String("write-fixture", "", "save a data directory and a snapshot of this build as testdata/formats/`NAME`")

const (
	fixturesDir     = "testdata/formats"
	fixtureData     = "data.zip"
	fixtureSnapshot = "state.snap"
)

// Every build opens what each earlier one wrote.
func TestStoredFormats(t *testing.T) {
	t.Parallel()
	if *writeFixture != "" {
		saveFixture(t, filepath.Join(fixturesDir, *writeFixture))
	}
	fixtures, err := os.ReadDir(fixturesDir)
	must(t, err)
	for _, fixture := range fixtures {
		t.Run(fixture.Name(), func(t *testing.T) {
			dir := filepath.Join(fixturesDir, fixture.Name())
			data, err := zip.OpenReader(filepath.Join(dir, fixtureData))
			must(t, err)
			defer data.Close()
			cluster := newSampleCluster(t, 1, 0)
			server := cluster.Servers[0]
			must(t, os.CopyFS(server.DataDir, data))
			cluster.Start()
			wantSample(t, server)
			must(t, hasValue(server.Client(), "after/compaction", "in the log"))
			expectWebPassing(t, server, "")
			hasMesh := fixture.Name() != "0.1.0"
			var root string
			if hasMesh {
				root = wantMeshSample(t, server)
			}

			putValue(t, server.Client(), "app/config", "changed")
			server.MustRun("snapshot", "restore", filepath.Join(dir, fixtureSnapshot))
			wantSample(t, server)
			if hasMesh {
				require.Equal(t, root, wantMeshSample(t, server))
			}
		})
	}
}

// saveFixture leaves the sample in a Raft snapshot, and more in the log after it.
func saveFixture(t *testing.T, dir string) {
	cluster := newSampleCluster(t, 1, 0)
	server := cluster.Servers[0]
	server.ServeGRPC()
	cluster.Start()
	putSample(t, server)
	putMeshSample(t, server)
	putJSON(t, server.Client(), "/v1/agent/service/register", harness.Config{
		"Name": "web", "Check": harness.Config{"TTL": "876000h", "Status": "passing"},
	})
	server.Restart(harness.Config{"raft_snapshot_threshold": 1, "raft_snapshot_interval": "1s"})
	server.WaitLog("snapshot complete")
	server.Restart(harness.Config{"raft_snapshot_threshold": nil, "raft_snapshot_interval": nil})
	server.WaitHealthy(server.Name())
	putValue(t, server.Client(), "after/compaction", "in the log")
	must(t, os.MkdirAll(dir, 0o755))
	server.MustRun("snapshot", "save", filepath.Join(dir, fixtureSnapshot))
	server.Kill()
	must(t, os.Remove(filepath.Join(server.DataDir, "raft", "reserve"))) // megabytes of filler, which a start makes again

	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	must(t, archive.AddFS(os.DirFS(server.DataDir)))
	must(t, archive.Close())
	must(t, os.WriteFile(filepath.Join(dir, fixtureData), data.Bytes(), 0o644))
}

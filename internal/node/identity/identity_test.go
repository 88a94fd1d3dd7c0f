package identity

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"muster/internal/lib/testutil"
	"muster/internal/model"
)

const someID = "adf4238a-882b-9ddc-4a9d-5b6758e4159e"

// boot opens an identity and closes it again, as one run of an agent does.
func boot(t *testing.T, opts Options) *Identity {
	t.Helper()
	opts.Logger = testutil.Logger(t)
	id, err := Open(opts)
	if err != nil {
		t.Fatal(err)
	}
	if err := id.Close(); err != nil {
		t.Fatal(err)
	}
	return id
}

func put(t *testing.T, dir, name, text string) {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, opts Options, want ...string) {
	t.Helper()
	_, err := Open(opts)
	for _, text := range want {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want an error with %q", err, text)
		}
	}
}

func TestRestartKeepsAllButTheBoot(t *testing.T) {
	opts := Options{DataDir: filepath.Join(t.TempDir(), "new", "dir")}
	first := boot(t, opts)
	if err := first.SetClusterID(someID); err != nil {
		t.Fatal(err)
	}
	second := boot(t, opts)
	if second.NodeID != first.NodeID || second.Secret != first.Secret || second.ClusterID() != someID || second.BootID == first.BootID {
		t.Errorf("first %+v, second %+v", first, second)
	}
	if info, err := os.Stat(filepath.Join(opts.DataDir, secretFile)); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("secret file: %v, %v", info, err)
	}
}

func TestInMemory(t *testing.T) {
	t.Chdir(t.TempDir())
	first, second := boot(t, Options{}), boot(t, Options{})
	if err := first.SetClusterID(someID); err != nil || first.ClusterID() != someID {
		t.Errorf("cluster ID %q, %v", first.ClusterID(), err)
	}
	if entries, _ := os.ReadDir("."); len(entries) > 0 || first.NodeID == second.NodeID {
		t.Errorf("files %v, IDs %s and %s", entries, first.NodeID, second.NodeID)
	}
}

func TestSecondAgentIsRefused(t *testing.T) {
	opts := Options{DataDir: t.TempDir()}
	first, err := Open(opts)
	if err != nil {
		t.Fatal(err)
	}
	refused(t, opts, "in use by another agent", opts.DataDir)
	first.Close()
	boot(t, opts)
}

func TestConsulsDirectoryIsRefusedUntouched(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, "raft/raft.db", "bolt")
	refused(t, Options{DataDir: dir}, "Consul's data", "empty directory")
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("the directory now holds %v", entries)
	}
}

func TestConfiguredID(t *testing.T) {
	dir := t.TempDir()
	boot(t, Options{DataDir: dir})
	for _, configured := range []string{strings.ToUpper(someID), ""} {
		if got := boot(t, Options{DataDir: dir, NodeID: configured}).NodeID; got != someID {
			t.Errorf("node_id %q gave %s", configured, got)
		}
	}
	refused(t, Options{DataDir: dir, NodeID: "web-1"}, "node_id", "web-1")
}

func TestHostID(t *testing.T) {
	first := boot(t, Options{DataDir: t.TempDir(), HostNodeID: true})
	second := boot(t, Options{DataDir: t.TempDir(), HostNodeID: true})
	if !model.IsUUID(first.NodeID) || first.NodeID != second.NodeID || first.Secret == second.Secret {
		t.Errorf("first %+v, second %+v", first, second)
	}
}

func TestIDFileAsPeopleWriteIt(t *testing.T) {
	for _, text := range []string{someID, someID + "\n", "\ufeff" + someID + "\r\n", strings.ToUpper(someID)} {
		dir := t.TempDir()
		put(t, dir, nodeIDFile, text)
		if got := boot(t, Options{DataDir: dir}).NodeID; got != someID {
			t.Errorf("%q gave %s", text, got)
		}
	}
}

func TestDamagedFiles(t *testing.T) {
	for _, test := range []struct {
		file, text string
		refusal    string
		sameNode   bool
	}{
		{file: nodeIDFile, text: ""},
		{file: nodeIDFile, text: "\x00\x00\x00\x00"},
		{file: nodeIDFile, text: someID[:20], refusal: "delete it to start as a new node"},
		{file: secretFile, text: "", sameNode: true},
		{file: secretFile, text: someID[:20], sameNode: true},
		{file: clusterIDFile, text: someID[:20], sameNode: true},
		{file: formatFile, text: "", sameNode: true},
		{file: formatFile, text: "?", refusal: "is damaged"},
		{file: formatFile, text: "2", refusal: "has format 2"},
	} {
		t.Run(test.file, func(t *testing.T) {
			opts := Options{DataDir: t.TempDir()}
			first := boot(t, opts)
			put(t, opts.DataDir, "raft/raft.db", "ours")
			put(t, opts.DataDir, test.file, test.text)
			if test.refusal != "" {
				refused(t, opts, test.refusal)
				refused(t, opts, test.refusal) // the lock was let go
				return
			}
			second, third := boot(t, opts), boot(t, opts)
			if (second.NodeID == first.NodeID) != test.sameNode || !model.IsUUID(second.Secret) || second.ClusterID() != "" {
				t.Errorf("first %+v, second %+v", first, second)
			}
			if third.NodeID != second.NodeID || third.Secret != second.Secret {
				t.Errorf("the repair did not last: %+v, then %+v", second, third)
			}
		})
	}
}

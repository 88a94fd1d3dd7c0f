//go:build consul

package e2e

import (
	"bytes"
	"io"
	"testing"

	"muster/test/harness"
)

func TestRestoringConsulLosesNoKeyInMuster(t *testing.T) {
	t.Parallel()
	old := &oldAgent{Agent: harness.New(t, "old", harness.Config{
		"server": true, "bootstrap": true, "disable_update_check": true, "log_level": "error",
		"performance": harness.Config{"raft_multiplier": 1}, "ports": harness.Config{"grpc_tls": nil},
	}), t: t}
	old.start()
	target := harness.StartServer(t)
	from, to := old.Client(), target.Client()
	putValue(t, from, "changed", "before")
	saved, _, err := from.Snapshot().Save(nil)
	must(t, err)
	defer saved.Close()
	archive, err := io.ReadAll(saved)
	must(t, err)

	mirror := startFollowing(t, target, old.URL(), "-two-way")
	for _, key := range []string{"changed", "added"} {
		putValue(t, to, key, "after")
		waitValue(t, from, key, "after")
	}
	putValue(t, from, "read", "yes") // once it crosses, the mirror has read its own writes back
	waitValue(t, to, "read", "yes")
	must(t, from.Snapshot().Restore(nil, bytes.NewReader(archive)))
	putValue(t, from, "later", "yes") // the index of all keys is then no lower than before
	for _, key := range []string{"changed", "added"} {
		mirror.waitFor(`Conflict: "` + key)
		must(t, hasValue(to, key, "after"))
	}
	target.MustRun("migrate", "-from", old.URL(), "-prefer", "muster")
	waitValue(t, from, "changed", "after")
	waitValue(t, from, "added", "after")
}

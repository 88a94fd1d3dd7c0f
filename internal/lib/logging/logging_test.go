package logging

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/go-hclog"

	"muster/internal/lib/testutil"
)

// capture returns a log, and a function that takes its lines so far, without their times.
func capture(t *testing.T, opts Options) (*Log, func() []string) {
	t.Helper()
	var out pipe
	opts.Output = &out
	log, err := New(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { log.Close() })
	return log, func() (lines []string) {
		if written := log.outputs[0].latest(); written != nil {
			<-written
		}
		for line := range strings.Lines(out.take()) {
			if !opts.JSON {
				_, line, _ = strings.Cut(line, " ")
			}
			lines = append(lines, strings.TrimSuffix(line, "\n"))
		}
		return lines
	}
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("lines (-want +got):\n%s", diff)
	}
}

func TestLineFormat(t *testing.T) {
	log, lines := capture(t, Options{})
	dns := Named(log.Logger(), "dns").With("port", 8600)
	dns.Info("started", "network", "udp", slog.Group("limit", "rate", 5), "wait", time.Second)
	dns.Error("failed", "error", errors.New("no such host"), "name", "")
	log.Logger().Warn("plain")
	expect(t, lines(),
		`[INFO]  agent.dns: started: port=8600 network=udp limit.rate=5 wait=1s`,
		`[ERROR] agent.dns: failed: port=8600 error="no such host" name=""`,
		`[WARN]  agent: plain`)
}

func TestUsersTextStaysText(t *testing.T) {
	log, lines := capture(t, Options{})
	log.Logger().Info("a\nb", "node", "x\n[ERROR] agent: forged", "tag", "\x1b[2J", "id", "a=b", "raw", "\xff")
	expect(t, lines(), `[INFO]  agent: "a\nb": node="x\n[ERROR] agent: forged" tag="\x1b[2J" id="a=b" raw="\xff"`)
}

func TestLongValueIsClipped(t *testing.T) {
	log, lines := capture(t, Options{})
	log.Logger().Warn("denied", "error", errors.New(strings.Repeat("k", 1<<20)))
	expect(t, lines(), `[WARN]  agent: denied: error="`+strings.Repeat("k", maxTextBytes)+`... (1048576 bytes)"`)
}

func TestJSONFormat(t *testing.T) {
	log, lines := capture(t, Options{JSON: true})
	Named(log.Logger(), "http").Warn("slow\n", "count", 3, "error", errors.New("boom"), "@level", "forged")
	var got map[string]any
	if err := json.Unmarshal([]byte(lines()[0]), &got); err != nil {
		t.Fatal(err)
	}
	if _, err := time.Parse(time.RFC3339, got["@timestamp"].(string)); err != nil {
		t.Error(err)
	}
	delete(got, "@timestamp")
	want := map[string]any{"@level": "warn", "@module": "agent.http", "@message": "slow\n", "count": 3.0, "error": "boom"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestLevelChangesAtRunTime(t *testing.T) {
	log, lines := capture(t, Options{})
	logger := log.Logger()
	logger.Debug("hidden")
	log.SetLevel(LevelTrace)
	logger.Log(t.Context(), LevelTrace, "shown")
	expect(t, lines(), "[TRACE] agent: shown")
}

func TestRepeatedErrorIsCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, lines := capture(t, Options{})
		fail := func(peer string, backoff time.Duration) { log.Logger().Error("down", "peer", peer, "backoff", backoff) }
		fail("b", 0)
		for i := range 100 {
			fail("a", time.Duration(i)*time.Second)
		}
		expect(t, lines(), "[ERROR] agent: down: peer=b backoff=0s", "[ERROR] agent: down: peer=a backoff=0s")

		time.Sleep(repeatWindow + time.Second)
		expect(t, lines(), "[ERROR] agent: down: peer=a backoff=1m39s repeated=99")

		// After a quiet window the error is news again, and Close loses no count.
		time.Sleep(repeatWindow)
		fail("a", 0)
		fail("a", 0)
		log.Close()
		expect(t, lines(), "[ERROR] agent: down: peer=a backoff=0s", "[ERROR] agent: down: peer=a backoff=0s repeated=1")
	})
}

func TestFoldingKeepsTheOrderOfEvents(t *testing.T) {
	log, lines := capture(t, Options{})
	logger := log.Logger()
	for range 3 {
		logger.Warn("failing")
	}
	logger.Info("passing")
	logger.Warn("failing")
	expect(t, lines(), "[WARN]  agent: failing", "[WARN]  agent: failing: repeated=2", "[INFO]  agent: passing", "[WARN]  agent: failing")

	// Two complaints that take turns are still folded, and the later one is counted last.
	for range 50 {
		logger.Warn("slow")
		logger.Warn("failing")
	}
	logger.Warn("slow")
	log.Close()
	expect(t, lines(), "[WARN]  agent: slow", "[WARN]  agent: failing", "[WARN]  agent: failing: repeated=49", "[WARN]  agent: slow: repeated=50")
}

func TestCallersAreToldApartByAddressAndNotByPort(t *testing.T) {
	log, lines := capture(t, Options{})
	for _, from := range []string{"10.0.0.1:1", "10.0.0.1:2", "10.0.0.2:1"} {
		log.Logger().Warn("denied", "from", from)
	}
	expect(t, lines(),
		"[WARN]  agent: denied: from=10.0.0.1:1", "[WARN]  agent: denied: from=10.0.0.1:2 repeated=1", "[WARN]  agent: denied: from=10.0.0.2:1")
}

func TestMonitorHasItsOwnLevelAndNeverBlocks(t *testing.T) {
	log, lines := capture(t, Options{})
	monitor := log.Monitor(slog.LevelDebug, false)
	for range 2 * monitorBacklog {
		log.Logger().Debug("detail")
	}
	expect(t, lines())
	kept := len(monitor.Lines())
	for range kept {
		<-monitor.Lines()
	}
	log.Logger().Debug("later")
	if notice := string(<-monitor.Lines()); !strings.HasSuffix(notice, fmt.Sprintf("dropped=%d\n", 2*monitorBacklog-kept)) {
		t.Errorf("after %d lines came %q", kept, notice)
	}
	monitor.Close()
	if log.Logger().Enabled(t.Context(), slog.LevelDebug) {
		t.Error("debug lines are still built after the monitor left")
	}
}

func TestAdapters(t *testing.T) {
	log, lines := capture(t, Options{Level: slog.LevelDebug})
	raft := HCLog(log.Logger()).Named("raft").With("term", 2)
	raft.Trace("hidden")
	raft.Warn("timeout", "servers", hclog.Fmt("%v", []int{1, 2}))
	serf := StdLogger(log.Logger(), slog.LevelDebug)
	serf.Printf("[ERR] memberlist: bad packet")
	serf.Printf("no level")
	expect(t, lines(),
		`[WARN]  agent.raft: timeout: term=2 servers="[1 2]"`,
		`[ERROR] agent: memberlist: bad packet`,
		`[DEBUG] agent: no level`)
}

func TestFileRotatesBySizeAndKeepsTheNewest(t *testing.T) {
	dir := t.TempDir()
	log, _ := capture(t, Options{File: FileOptions{Path: dir + "/", RotateBytes: 200, RotateMaxFiles: 2}})
	for i := range 30 {
		log.Logger().Info("line", "n", i)
	}
	testutil.Eventually(t, func() error {
		if files, _ := os.ReadDir(dir); len(files) != 3 {
			return fmt.Errorf("files: %v", files)
		}
		current, _ := os.ReadFile(filepath.Join(dir, "consul.log"))
		if len(current) > 200 || !bytes.HasSuffix(current, []byte("n=29\n")) {
			return fmt.Errorf("the current file holds %q", current)
		}
		return nil
	})
}

func TestUnwritableFileFailsAtStart(t *testing.T) {
	blocker := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(blocker, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := New(Options{Output: &pipe{}, File: FileOptions{Path: filepath.Join(blocker, "agent.log")}})
	if err == nil || !strings.Contains(err.Error(), "log_file") {
		t.Errorf("got %v", err)
	}
}

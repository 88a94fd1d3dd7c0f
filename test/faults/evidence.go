//go:build linux

package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"syscall"
	"time"
)

// saveViews keeps what each agent believed, and was doing, when the trial failed.
func (t *trial) saveViews() {
	if load, err := os.ReadFile("/proc/loadavg"); err == nil { // a starved machine misses deadlines too
		t.say("the load average is %s on %d processors", bytes.Fields(load)[0], runtime.NumCPU())
	}
	for _, n := range t.nodes {
		var views bytes.Buffer
		for _, path := range []string{
			"/v1/agent/members?pretty", "/v1/health/state/any?stale&pretty", "/v1/operator/raft/servers?pretty",
		} {
			fmt.Fprintln(&views, "===", path)
			text, _ := t.fetch(n, path) // a part is of use too
			views.Write(text)
		}
		t.must(os.WriteFile(filepath.Join(t.out, n.Label+".views"), views.Bytes(), 0o600))
	}
	for _, n := range t.nodes {
		n.Signal(syscall.SIGQUIT) // its stacks go to its log
		n.Signal(syscall.SIGCONT)
	}
	time.Sleep(time.Second)
}

// logged returns a function that says whether the node has logged text since this call.
func (t *trial) logged(n *node, text string) func() error {
	before := len(t.readLog(n))
	return func() error {
		if !bytes.Contains(t.readLog(n)[before:], []byte(text)) {
			return fmt.Errorf("%s has not logged %q", n, text)
		}
		return nil
	}
}

func (t *trial) readLog(n *node) []byte {
	text, err := os.ReadFile(n.log.Name())
	t.must(err)
	return text
}

var crash = regexp.MustCompile(`(?m)^(panic: |fatal error: |unexpected fault|WARNING: DATA RACE).*`)

// reviewLogs finds crashes: whatever its disk does, an agent that stops must say why.
func (t *trial) reviewLogs() (err error) {
	for _, n := range t.nodes {
		text := t.readLog(n)
		if line := crash.Find(text); line != nil {
			err = errors.Join(err, fmt.Errorf("%s crashed: %s", n, line))
		}
		t.tally["snapshots installed"] += bytes.Count(text, []byte("Installed remote snapshot"))
		t.tally["elections"] += bytes.Count(text, []byte("cluster leadership acquired"))
	}
	return err
}

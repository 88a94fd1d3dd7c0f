// Package harness runs real Muster processes on loopback for end-to-end tests.
//
// Every agent has its own ports and data directory, so tests may run in
// parallel. Its process is killed when the test ends, and its log is shown if
// the test failed. Methods fail the test rather than return errors, so call them
// from the test's own goroutine.
package harness

import (
	"bytes"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"muster/internal/lib/testutil"
)

var binary string

// Main builds the binary and runs the tests. Call it from TestMain.
func Main(m *testing.M) {
	// The official client reads these, and they may name a real cluster.
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "CONSUL_") {
			os.Unsetenv(name)
		}
	}
	// These tests mostly wait, so more can run at once than there are processors.
	// A -parallel on the command line is parsed later, and wins.
	if err := flag.Set("test.parallel", strconv.Itoa(max(6, runtime.GOMAXPROCS(0)))); err != nil {
		panic(err)
	}
	flag.StringVar(&binary, "binary", "", "test the program at this absolute `path` instead of building one")
	flag.Parse()
	if binary == "" {
		dir, err := os.MkdirTemp("", "muster-bin-")
		if err != nil {
			panic(err)
		}
		defer os.RemoveAll(dir)
		binary = filepath.Join(dir, "muster")
		flags := []string{"-buildvcs=false", "-ldflags=-w"}
		if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
			flags = append(flags, "-race")
		}
		if err := Build(binary, flags...); err != nil {
			panic(err)
		}
	}
	m.Run()
}

// Binary returns the path of the program under test.
func Binary() string { return binary }

// Command prepares a run of the binary that cannot outlive the test.
func Command(t testing.TB, args ...string) *exec.Cmd { return Program(t, binary, args...) }

// Program is Command for any other program.
func Program(t testing.TB, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Env = os.Environ()
	cmd.WaitDelay = time.Second // a grandchild may hold the output open
	dieWithParent(cmd)
	return cmd
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Run runs a command to its end.
func Run(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	deadline := time.AfterFunc(testutil.Patience, func() { _ = cmd.Process.Kill() })
	err := cmd.Wait()
	result := Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
	if !deadline.Stop() {
		t.Fatalf("%q did not end: %+v", cmd.Args[1:], result)
	}
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatal(err)
	}
	return result
}

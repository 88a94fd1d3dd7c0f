package harness

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/consul/api"

	"muster/internal/lib/testutil"
)

// Agent is one node, across any number of runs of its process.
type Agent struct {
	Ports   Ports
	DataDir string
	// ConfigDir is loaded whole. A test may add files beside the harness's agent.json.
	ConfigDir string
	// Binary is the program that the next run uses, if not the one under test.
	Binary string

	// Token and TLS are what Client, Command and the waits use. Setting TLS moves
	// them to Ports.HTTPS, which the test opens with ports.https.
	Token string
	TLS   *api.TLSConfig

	t      testing.TB
	config Config
	logs   []string // one file for each run
	cmd    *exec.Cmd
	exited chan struct{}
}

// New prepares a client agent, or whatever the changes make of it, without starting it.
func New(t testing.TB, name string, changes ...Config) *Agent {
	t.Helper()
	a := &Agent{t: t, DataDir: t.TempDir(), ConfigDir: t.TempDir()}
	a.config = Config{
		"node_name":      name,
		"data_dir":       a.DataDir,
		"bind_addr":      "127.0.0.1",
		"log_level":      "debug",
		"retry_interval": "250ms",
		// Every agent and caller shares one address here.
		"limits": Config{"http_max_conns_per_client": -1, "rpc_max_conns_per_client": -1},
	}
	a.MovePorts()
	a.Configure(changes...)
	return a
}

// StartServer starts a cluster of one server and waits until it is in its own catalog.
func StartServer(t testing.TB, changes ...Config) *Agent {
	t.Helper()
	return StartCluster(t, 1, 0, changes...).Servers[0]
}

// Name returns the configured node name.
func (a *Agent) Name() string { return fmt.Sprint(a.config["node_name"]) }

// Configure changes agent.json for the next start or reload. A nested Config is
// merged, and nil removes a key.
func (a *Agent) Configure(changes ...Config) {
	a.t.Helper()
	for _, change := range changes {
		a.config.merge(change)
	}
	text, err := json.MarshalIndent(a.config, "", "  ")
	a.must(err)
	a.must(os.WriteFile(filepath.Join(a.ConfigDir, "agent.json"), text, 0o600))
}

// MovePorts gives the next run a new address.
func (a *Agent) MovePorts() {
	a.t.Helper()
	a.Ports = reservePorts(a.t)
	a.Configure(Config{"ports": Config{
		"http": a.Ports.HTTP, "dns": a.Ports.DNS, "server": a.Ports.Server,
		"serf_lan": a.Ports.LAN, "serf_wan": a.Ports.WAN, "grpc_tls": -1,
	}})
}

// Wipe empties the data directory of an agent that is not running.
func (a *Agent) Wipe() {
	a.t.Helper()
	a.must(os.RemoveAll(a.DataDir))
}

// Launch starts the process, with any further flags, and does not wait for it.
func (a *Agent) Launch(flags ...string) {
	a.t.Helper()
	if a.Running() {
		a.t.Fatalf("%s is already running", a.Name())
	}
	log, err := os.Create(filepath.Join(a.t.TempDir(), "agent.log"))
	a.must(err)
	defer log.Close()
	cmd := Program(a.t, cmp.Or(a.Binary, binary), append([]string{"agent", "-config-dir", a.ConfigDir}, flags...)...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Cancel = nil // the test's own cleanups may still need the agent
	cmd.WaitDelay = 0
	a.must(cmd.Start())
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	a.cmd, a.exited, a.logs = cmd, exited, append(a.logs, log.Name())
	title := fmt.Sprintf("%s, run %d", a.Name(), len(a.logs))
	a.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-exited
		a.review(title, log.Name())
	})
}

// Start launches the process and waits until it answers over HTTP.
func (a *Agent) Start(flags ...string) *Agent {
	a.t.Helper()
	a.Launch(flags...)
	a.WaitReady()
	return a
}

// WaitReady waits until the agent answers over HTTP, if only with a refusal.
func (a *Agent) WaitReady() {
	a.t.Helper()
	client := a.Client()
	testutil.Eventually(a.t, func() error {
		if !a.Running() {
			a.t.Fatalf("%s exited while starting: %v", a.Name(), a.cmd.ProcessState)
		}
		_, err := client.Agent().Self()
		if _, answered := errors.AsType[api.StatusError](err); answered {
			return nil
		}
		return err
	})
}

// Restart kills the process if it runs, applies the changes and starts it again.
func (a *Agent) Restart(changes ...Config) {
	a.t.Helper()
	a.Kill()
	a.Configure(changes...)
	a.Start()
}

// Running reports whether the process exists, paused or not.
func (a *Agent) Running() bool {
	select {
	case <-a.exited:
		return false
	default:
		return a.cmd != nil
	}
}

// Signal sends a signal to the process.
func (a *Agent) Signal(signal os.Signal) {
	a.t.Helper()
	a.must(a.cmd.Process.Signal(signal))
}

// Pause freezes the process, which to its peers is a partition.
func (a *Agent) Pause() { a.Signal(syscall.SIGSTOP) }

// Resume undoes Pause.
func (a *Agent) Resume() { a.Signal(syscall.SIGCONT) }

// Kill is kill -9. It returns once the process is gone.
func (a *Agent) Kill() {
	if a.Running() {
		_ = a.cmd.Process.Kill()
		<-a.exited
	}
}

// Stop sends SIGTERM and returns the exit code.
func (a *Agent) Stop() int {
	a.t.Helper()
	a.Signal(syscall.SIGTERM)
	return a.WaitExit()
}

// WaitExit waits for the process to end and returns its exit code.
func (a *Agent) WaitExit() int {
	a.t.Helper()
	testutil.Eventually(a.t, func() error {
		if a.Running() {
			return fmt.Errorf("%s is still running", a.Name())
		}
		return nil
	})
	return a.cmd.ProcessState.ExitCode()
}

// Log returns what the latest run has printed.
func (a *Agent) Log() string {
	a.t.Helper()
	text, err := os.ReadFile(a.logs[len(a.logs)-1])
	a.must(err)
	return string(text)
}

// WaitLog waits until the latest run has printed a match of a regular expression.
func (a *Agent) WaitLog(pattern string) {
	a.t.Helper()
	wanted := regexp.MustCompile(pattern)
	testutil.Eventually(a.t, func() error {
		if !wanted.MatchString(a.Log()) {
			return fmt.Errorf("%s has not logged %q", a.Name(), pattern)
		}
		return nil
	})
}

var crash = regexp.MustCompile(`(?m)^(panic: |fatal error: |WARNING: DATA RACE)`)

// review fails the test if a run crashed, and shows the end of its log after any failure.
func (a *Agent) review(title, path string) {
	const shownLines = 60
	text, err := os.ReadFile(path)
	a.must(err)
	if at := crash.FindIndex(text); at != nil {
		a.t.Errorf("%s crashed:\n%.8000s", title, text[at[0]:])
	} else if a.t.Failed() {
		lines := strings.SplitAfter(string(text), "\n")
		a.t.Logf("log of %s:\n%s", title, strings.Join(lines[max(0, len(lines)-shownLines):], ""))
	}
}

func (a *Agent) must(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatalf("%s: %v", a.Name(), err)
	}
}

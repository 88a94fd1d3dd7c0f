package e2e

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

// A unit with Type=notify must not hang on a server whose peers are still down.
func TestSystemdIsToldReadyWithoutPeers(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("", "notify") // a socket's path must be short
	must(t, err)
	defer os.RemoveAll(dir)
	socket, err := net.ListenPacket("unixgram", filepath.Join(dir, "socket"))
	must(t, err)
	defer socket.Close()

	pidFile := filepath.Join(dir, "pid")
	server := harness.NewCluster(t, 3, 0, harness.Config{"pid_file": pidFile}).Servers[0]
	cmd := harness.Command(t, "agent", "-config-dir="+server.ConfigDir)
	cmd.Env = append(cmd.Env, "NOTIFY_SOCKET="+socket.LocalAddr().String())
	must(t, cmd.Start())
	expect := func(want string) {
		message := make([]byte, 64)
		must(t, socket.SetDeadline(time.Now().Add(testutil.Patience)))
		n, _, err := socket.ReadFrom(message)
		if must(t, err); string(message[:n]) != want {
			t.Errorf("systemd was told %q, want %q", message[:n], want)
		}
	}
	expect("READY=1")
	_, err = server.Client().Agent().Self()
	must(t, err)
	_, err = os.Stat(pidFile)
	must(t, err)

	must(t, cmd.Process.Signal(os.Interrupt))
	expect("STOPPING=1")
	must(t, cmd.Wait())
	if _, err := os.Stat(pidFile); err == nil {
		t.Error("the PID file outlived the agent")
	}
}

func TestPackagedConfigurationIsValid(t *testing.T) {
	t.Parallel()
	// The file leaves the address to a machine that has one private one, which this may not.
	address := filepath.Join(t.TempDir(), "address.hcl")
	if err := os.WriteFile(address, []byte(`bind_addr = "127.0.0.1"`), 0o600); err != nil {
		t.Fatal(err)
	}
	if result := harness.Run(t, harness.Command(t, "validate", "../../packaging/muster.hcl", address)); result.Code != 0 || result.Stderr != "" {
		t.Errorf("%+v", result)
	}
}

// The entry point is run with a stand-in that prints its arguments.
func TestContainerEntryPoint(t *testing.T) {
	t.Parallel()
	bin, config := t.TempDir(), t.TempDir()
	must(t, os.WriteFile(filepath.Join(bin, "muster"), []byte("#!/bin/sh\n[ \"$1\" != echo ] && echo muster \"$@\"\n"), 0o700))
	must(t, os.WriteFile(filepath.Join(bin, "id"), []byte("#!/bin/sh\necho 1000\n"), 0o700))
	const local = `{"node_name": "it's $HOME"}`
	agent := "muster agent -data-dir=/consul/data -config-dir=" + config +
		" -client={{ GetInterfaceIP `lo` }} -bind={{ GetInterfaceIP `eth0` }} -server"
	for args, want := range map[string]string{
		"agent -server": agent, "consul agent -server": agent,
		"members -wan": "muster members -wan", "echo other": "other",
	} {
		cmd := exec.Command("sh", append([]string{"../../packaging/entrypoint"}, strings.Fields(args)...)...)
		cmd.Env = []string{
			"PATH=" + bin + ":" + os.Getenv("PATH"), "CONSUL_CONFIG_DIR=" + config,
			"CONSUL_LOCAL_CONFIG=" + local, "CONSUL_BIND_INTERFACE=eth0", "CONSUL_CLIENT_INTERFACE=lo",
		}
		if got := harness.Run(t, cmd); strings.TrimSpace(got.Stdout) != want {
			t.Errorf("%s: got %+v, want %s", args, got, want)
		}
	}
	if written, _ := os.ReadFile(filepath.Join(config, "local.json")); strings.TrimSpace(string(written)) != local {
		t.Errorf("local.json holds %q", written)
	}
}

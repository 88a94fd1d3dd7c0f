package agent_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"muster/internal/agent"
)

// validate loads a file in a directory that DIR stands for.
func validate(t *testing.T, content string) (string, error) {
	dir := t.TempDir()
	base := `data_dir = "DIR/data", bind_addr = "127.0.0.1", node_name = "n"`
	for name, text := range map[string]string{"a.hcl": base, "b.hcl": content, "checkpoint-signature": ""} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(strings.ReplaceAll(text, "DIR", dir)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	warnings, err := agent.Validate([]string{dir}, "")
	return strings.Join(warnings, "\n"), err
}

func TestValidateRefusesWhatNoMachineWouldStartWith(t *testing.T) {
	for content, want := range map[string]string{
		`check { name = "c", args = ["true"], interval = "1s" }`: "Scripts are disabled",
		`domain = "a*b"`:                         "not a valid domain",
		`telemetry { dogstatsd_addr = "agent" }`: "dogstatsd_addr",
		`service { name = "a", check { id = "c", ttl = "1s" } } service { name = "b", check { id = "c", ttl = "1s" } }`: `check ID "c"`,
	} {
		if _, err := validate(t, content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", content, err, want)
		}
	}
}

func TestValidateWarnsOfWhatAStartWouldMeet(t *testing.T) {
	for content, want := range map[string]string{
		`log_file = "DIR/new/muster.log"`:                    "",
		`check { name = "c", service_id = "x", ttl = "1s" }`: "no such service",
		`retry_join = ["provider=digitalocean"]`:             "unknown provider",
		`ca_file = "DIR/none.pem"`:                           "would not start on this machine: TLS",
		`data_dir = "DIR"`:                                   "holds Consul's data",
		`data_dir = "DIR/a.hcl"`:                             "not a directory",
		`log_file = "DIR/a.hcl/logs/muster.log"`:             "log_file",
		`pid_file = "DIR/none/pid"`:                          "pid_file",
		`addresses { http = "unix://DIR/none/api.sock" }`:    "addresses",
		`client_addr = "203.0.113.77"`:                       "cannot listen on 203.0.113.77",

		`addresses { http = "unix://DIR/api.sock" }, unix_sockets { user = "no-such-user" }`: "unix_sockets",
	} {
		if got, err := validate(t, content); err != nil || !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q and %v, want %q", content, got, err, want)
		}
	}
}

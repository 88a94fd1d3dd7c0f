//go:build clients

package clients

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// nomadSafety keeps Nomad from probing cloud metadata addresses and Docker, and from checking for updates.
const nomadSafety = `
disable_update_check = true
client {
  network_interface = "site"
  cpu_total_compute = 8000
  options = {
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean"
    "driver.allowlist"     = "raw_exec"
  }
}
`

// nomadMachine sets up the namespaces in which the manual's commands run. Nomad would
// otherwise change the real machine's control groups and its records of networks.
const nomadMachine = `
ip link set lo up
ip link add site type veth peer name site-peer
ip address add 10.99.0.1/24 dev site
ip link set site up
ip link set site-peer up
if mountpoint -q /sys/fs/cgroup; then umount --lazy /sys/fs/cgroup; fi
for dir in /run /var/lib /mnt; do mount -t tmpfs tmpfs "$dir"; done
hostname nomad-host
cp -R . /mnt && cd /mnt
`

var manualBlock = regexp.MustCompile("(?ms)^```(hcl|sh) (\\S+)\n(.*?)^```")

// TestNomad follows docs/nomad.md, on one cluster.
func TestNomad(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/nomad.md")
	must(t, err)
	dir, steps := t.TempDir(), map[string]string{}
	for _, block := range manualBlock.FindAllStringSubmatch(string(page), -1) {
		kind, name, text := block[1], block[2], block[3]
		switch {
		case kind == "sh":
			steps[name] = text
		case name == "nomad.hcl":
			writeFile(t, dir, name, "%s", strings.Replace(text, "client {\n", strings.TrimSuffix(nomadSafety, "}\n"), 1))
		default:
			writeFile(t, dir, name, "%s", text)
		}
	}
	settings, err := os.ReadFile(filepath.Join(dir, "nomad.hcl"))
	must(t, err)
	require.Contains(t, string(settings), "fingerprint.denylist", "Nomad may not start without these settings")

	shell := startIsolatedShell(t, dir, "/mnt/*.log", "/mnt/nomad-data/alloc/*/alloc/logs/*.std*.0")
	shell.must(nomadMachine)
	shell.must(steps["muster"])
	shell.must(steps["nomad"])
	const loginTokens = `muster acl token list -format=json | grep -c '"AuthMethod": "nomad-workloads"' || true`

	// A service and a template, each with a token of its own.
	shell.must(steps["hello"])
	const greeting = `curl -sf "$(curl -sf -H "X-Consul-Token: $CONSUL_HTTP_TOKEN" 'localhost:8500/v1/health/service/hello?passing' |
		python3 -c 'import json, sys; s = json.load(sys.stdin)[0]["Service"]; print(s["Address"], s["Port"], sep=":")')"`
	shell.await(greeting, "Hello from Muster")
	shell.await(loginTokens, "2")
	tokens := shell.must(`muster acl token list`)
	require.Contains(t, tokens, "hello (Datacenters: all)")
	require.Contains(t, tokens, "nomad-default-tasks")
	shell.must(`muster kv put hello/greeting Changed`)
	shell.await(greeting, "Changed")
	shell.must(`nomad job stop -detach hello`)
	shell.await(`muster catalog services | xargs`, "consul nomad nomad-client")
	shell.await(loginTokens, "0")

	// Two groups in bridge mode, through sidecars.
	const tillSays = `nomad alloc logs -job -group till -task client shop | tail -n 1`
	shell.must(steps["shop"])
	shell.await(`curl -sf -H "X-Consul-Token: $CONSUL_HTTP_TOKEN" 'localhost:8500/v1/health/connect/stock?passing' | grep -c connect-proxy`, "1")
	shell.await(tillSays, "refused")
	shell.must(steps["allow"])
	shell.await(tillSays, "12 in stock")

	// A gateway, and a native service.
	shell.must(steps["door"])
	shell.must(steps["edge"])
	shell.await(`curl -sf -m 5 10.99.0.1:8099`, "12 in stock")
	shell.await(`curl -sf -H 'Host: stock' localhost:8088`, "12 in stock")

	shell.must(`muster intention delete till stock`)
	shell.await(tillSays, "refused")
	shell.must(`nomad job stop -detach shop door edge`)
	shell.await(`muster catalog services | xargs`, "consul nomad nomad-client")
	shell.await(loginTokens, "0")
}

//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/hashicorp/consul/api"

	"muster/test/faults/lab"
)

// A node is a machine and the agent that it should be running.
type node struct {
	*lab.Machine
	server   bool
	attached bool        // a client that does not gossip
	client   *api.Client // follows the machine when it moves
	log      *os.File    // of all its runs

	// The rest belongs to the trial's goroutine.
	binary  string
	name    string
	replica bool
	mayExit bool   // a fault has stopped it, or given it a reason to stop
	unhang  func() // ends the last fault that delayed its syncs
}

func (n *node) String() string { return n.Label }

func (n *node) path(names ...string) string {
	return filepath.Join(n.Disk, "data", filepath.Join(names...))
}

func (t *trial) serverNodes() []*node { return t.nodes[:t.servers] }

func (t *trial) startCluster() {
	for i := range t.servers + t.clients {
		label := fmt.Sprint("s", i+1)
		if i >= t.servers {
			label = fmt.Sprint("c", i+1-t.servers)
		}
		n := &node{server: i < t.servers, attached: i >= t.servers+t.clients-t.attached, name: label, binary: t.binary, unhang: func() {}}
		if t.upgrade {
			n.binary = t.release
		}
		var err error
		n.Machine, err = t.lab.Add(label, i+1)
		t.must(err)
		n.log, err = os.OpenFile(filepath.Join(t.out, label+".log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
		t.must(err)
		n.client, err = api.NewClient(&api.Config{Token: t.token(), HttpClient: &http.Client{
			Transport: &http.Transport{DialContext: n.dial, MaxIdleConnsPerHost: 16},
		}})
		t.must(err)
		t.nodes = append(t.nodes, n)
	}
	if t.secured {
		t.must(t.makeCertificates())
	}
	t.start(t.nodes...)
}

func (n *node) dial(ctx context.Context, network, _ string) (net.Conn, error) {
	return (&net.Dialer{Timeout: time.Second}).DialContext(ctx, network, n.Addr().String()+":8500")
}

// configure writes the agent's file.
func (t *trial) configure(n *node) (path string) { return t.writeConfig(n.Label, t.settings(n)) }

// settings leaves timers at their defaults, so that healing times are those that
// users get. Snapshots are far more frequent than by default.
func (t *trial) settings(n *node) map[string]any {
	var join []string
	for _, server := range t.serverNodes() {
		join = append(join, server.Addr().String())
	}
	services := []map[string]any{{"name": "web", "port": 80}}
	if t.mesh {
		services = append(services, t.meshServices(n)...)
	}
	config := map[string]any{
		"node_name": n.name, "data_dir": n.path(), "bind_addr": n.Addr(), "client_addr": "0.0.0.0", "retry_join": join,
		"log_level": "debug", "enable_debug": true, "services": services,
	}
	if n.server {
		config["server"], config["bootstrap_expect"], config["read_replica"] = true, t.servers, n.replica
		config["raft_snapshot_threshold"], config["raft_trailing_logs"], config["raft_snapshot_interval"] = 128, 128, "2s"
	}
	if n.attached {
		config["gossip_lan"] = map[string]any{"enabled": false}
	}
	if t.secured {
		maps.Copy(config, t.securitySettings(n))
	}
	return config
}

func (t *trial) writeConfig(name string, config map[string]any) (path string) {
	text, err := json.Marshal(config)
	t.must(err)
	path = filepath.Join(t.out, name+".json")
	t.must(os.WriteFile(path+".new", text, 0o600))
	t.must(os.Rename(path+".new", path)) // an agent may be reading it
	return path
}

// start starts those of the nodes that are not running.
func (t *trial) start(nodes ...*node) {
	for _, n := range nodes {
		if !n.Running() && t.ctx.Err() == nil {
			fmt.Fprintf(n.log, "=== started as %s at %s\n", n.name, n.Addr())
			t.must(n.Start(n.log, n.binary, "agent", "-config-file", t.configure(n)))
		}
	}
}

func (t *trial) kill(nodes ...*node) {
	t.expectExit(nodes...)
	for _, n := range nodes {
		n.Signal(syscall.SIGKILL) // all at once
	}
	for _, n := range nodes {
		n.Kill()
	}
}

// terminate stops an agent as systemd would.
func (t *trial) terminate(n *node) {
	t.expectExit(n)
	n.unhang() // no process can exit in the middle of a sync
	n.Signal(syscall.SIGTERM)
	n.Signal(syscall.SIGCONT)
	t.await("let "+n.Label+" stop on SIGTERM", n.stopped)
}

func (n *node) stopped() error {
	if n.Running() {
		return fmt.Errorf("%s is still running", n)
	}
	return nil
}

func (t *trial) expectExit(nodes ...*node) {
	for _, n := range nodes {
		if !n.Running() && !n.mayExit {
			t.fail(fmt.Errorf("%s stopped by itself", n))
		}
		n.mayExit = true
	}
}

// leader returns the server that says it leads, or any if none does.
func (t *trial) leader() *node {
	servers := t.serverNodes()
	return servers[max(0, slices.IndexFunc(servers, func(n *node) bool {
		var address string
		return t.get(n, "/v1/status/leader", &address) == nil && address == n.Addr().String()+":8300"
	}))]
}

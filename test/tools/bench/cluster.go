//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/hashicorp/consul/api"
)

// A cluster is three servers and a client agent. Muster and Consul get the same files.
type cluster struct {
	binary, dir string
	servers     []*agent
	client      *agent
	extras      []*agent
}

type agent struct {
	daemon
	host string
	api  *api.Client
}

func (a *agent) httpAddr() string { return net.JoinHostPort(a.host, "8500") }
func (a *agent) dnsAddr() string  { return net.JoinHostPort(a.host, "8600") }

// stat returns a number that `muster info` shows.
func (a *agent) stat(section, name string) (int, error) {
	self, err := a.api.Agent().Self()
	if err != nil {
		return 0, err
	}
	stats, _ := self["Stats"][section].(map[string]any)
	return strconv.Atoi(fmt.Sprint(stats[name]))
}

// withCluster runs work on a new cluster of a binary.
func withCluster(binary string, work func(*cluster) error) (err error) {
	c := &cluster{binary: binary}
	if c.dir, err = os.MkdirTemp(scratch, "cluster-"); err != nil {
		return err
	}
	defer os.RemoveAll(c.dir)
	defer func() {
		for _, a := range slices.Concat(c.servers, c.extras) {
			a.kill()
		}
	}()
	for n := range 3 {
		server, err := c.startAgent(n+1, true)
		if err != nil {
			return err
		}
		c.servers = append(c.servers, server)
	}
	if c.client, err = c.addClient(); err != nil {
		return err
	}
	if err := c.awaitHealthy(); err != nil {
		return fmt.Errorf("%w\n%s", err, c.servers[0].logTail())
	}
	if err := c.createLoadToken(); err != nil {
		return err
	}
	return work(c)
}

// host keeps Muster's and Consul's addresses apart, so that both can run at once.
func (c *cluster) host(n int) string {
	if c.binary == *muster {
		return host(1, n)
	}
	return host(4, n)
}

func (c *cluster) addClient() (*agent, error) {
	a, err := c.startAgent(len(c.servers)+len(c.extras)+1, false)
	if err == nil {
		c.extras = append(c.extras, a)
	}
	return a, err
}

func (c *cluster) startAgent(n int, server bool) (*agent, error) {
	name := fmt.Sprint("agent", n)
	a := &agent{host: c.host(n)}
	settings := map[string]any{
		"node_name": name, "data_dir": filepath.Join(c.dir, name), "bind_addr": a.host, "client_addr": a.host,
		"retry_join": []string{c.host(1), c.host(2), c.host(3)}, "retry_interval": "1s",
		"disable_update_check": true, "enable_debug": true, "connect": map[string]any{"enabled": true},
		"limits": map[string]any{"http_max_conns_per_client": 2 * watchers},
	}
	if server {
		settings["server"], settings["bootstrap_expect"] = true, 3
	}
	client := &api.Config{Address: a.httpAddr()}
	if *secure {
		secureAgent(settings, client, server)
	}
	text, err := json.Marshal(settings)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(c.dir, name+".json")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		return nil, err
	}
	if a.api, err = api.NewClient(client); err != nil {
		return nil, err
	}
	a.argv, a.logPath = []string{c.binary, "agent", "-config-file", path}, filepath.Join(c.dir, name+".log")
	return a, a.start()
}

// awaitHealthy waits for three healthy voters, and for every agent to be in the catalog.
func (c *cluster) awaitHealthy() error {
	return await("a healthy cluster", func() error {
		health, err := c.client.api.Operator().AutopilotServerHealth(nil)
		if err != nil {
			return err
		}
		checks, _, err := c.client.api.Health().State(api.HealthPassing, &api.QueryOptions{Filter: `CheckID == "serfHealth"`})
		if err != nil {
			return err
		}
		if health.FailureTolerance < 1 || len(checks) < len(c.servers)+len(c.extras) {
			return fmt.Errorf("%d agents are alive, and %d servers may fail", len(checks), health.FailureTolerance)
		}
		return nil
	})
}

func (c *cluster) leader() (*agent, error) {
	addr, err := c.client.api.Status().Leader()
	if err != nil {
		return nil, err
	}
	for _, server := range c.servers {
		if addr == net.JoinHostPort(server.host, "8300") {
			return server, nil
		}
	}
	return nil, errors.New("there is no leader")
}

// term returns the Raft term, which every election raises.
func (c *cluster) term() (string, error) {
	self, err := c.servers[0].api.Agent().Self()
	if err != nil {
		return "", err
	}
	raft, _ := self["Stats"]["raft"].(map[string]any)
	term, found := raft["term"].(string)
	if !found {
		return "", errors.New("the server does not report its term")
	}
	return term, nil
}

//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/hashicorp/consul/api"
)

// memberAlive is Serf's number for that status.
const memberAlive = 1

// heal starts what is down, as a service manager would, and does nothing more for the cluster.
func (t *trial) heal() {
	for _, n := range t.nodes {
		if !n.Running() {
			t.expectExit(n)
		}
		n.mayExit = false
	}
	t.start(t.nodes...)
	began, final := time.Now(), t.now().String()
	t.await("heal", func() error {
		if err := t.converged(); err != nil {
			return err
		}
		if err := errors.Join(t.copiesCurrent(), t.meshCurrent()); err != nil {
			return err
		}
		if err := t.put(t.anyNode(), finalKey, []byte(final)); err != nil {
			return err
		}
		return t.poll(time.Second, func() error { return t.watchersSaw(final) })
	})
	if t.ctx.Err() == nil {
		t.healing = append(t.healing, time.Since(began))
		t.say("healed in %.1f s", time.Since(began).Seconds())
	}
}

// converged asks every agent whether the members, the catalog and the Raft
// configuration are exactly the running processes.
func (t *trial) converged() error {
	var all, servers []string
	for _, n := range t.nodes {
		if !n.Running() {
			t.fail(fmt.Errorf("%s stopped by itself", n))
		}
		id, err := os.ReadFile(n.path("node-id"))
		if err != nil {
			return err
		}
		all = append(all, describe(n.name, string(id), n.Addr().String(), "alive", true))
		if n.server {
			servers = append(servers, describe(n.name, string(id), n.Addr().String()+":8300", "voter", !n.replica))
		}
	}
	for _, n := range t.nodes {
		if err := errors.Join(agree(n, "members", all, t.members), agree(n, "catalog", all, t.catalog), agree(n, "Raft peers", servers, t.peers)); err != nil {
			return err
		}
	}
	var health struct{ Healthy bool }
	if err := t.get(t.nodes[0], "/v1/operator/autopilot/health", &health); err != nil || health.Healthy {
		return err
	}
	return errors.New("autopilot does not call the servers healthy")
}

func describe(name, id, address, quality string, has bool) string {
	return fmt.Sprintf("%s %.8s %s %s=%v", name, id, address, quality, has)
}

func agree(n *node, what string, want []string, list func(*node) ([]string, error)) error {
	got, err := list(n)
	if err != nil {
		return err
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		return fmt.Errorf("%s has %s\n  %q, and not\n  %q", n, what, got, want)
	}
	return nil
}

func (t *trial) members(n *node) (list []string, _ error) {
	var members []api.AgentMember
	err := t.get(n, "/v1/agent/members", &members)
	for _, m := range members {
		list = append(list, describe(m.Name, m.Tags["id"], m.Addr, "alive", m.Status == memberAlive))
	}
	return list, err
}

// catalog counts a node as alive if it has its service and passes its checks.
func (t *trial) catalog(n *node) (list []string, _ error) {
	var nodes []api.Node
	var instances []api.ServiceEntry
	err := errors.Join(t.get(n, "/v1/catalog/nodes", &nodes), t.get(n, "/v1/health/service/web", &instances))
	for _, node := range nodes {
		if node.Node == externalNode {
			continue
		}
		list = append(list, describe(node.Node, node.ID, node.Address, "alive", slices.ContainsFunc(instances, func(e api.ServiceEntry) bool {
			return e.Node.ID == node.ID && len(e.Checks) > 0 && e.Checks.AggregatedStatus() == api.HealthPassing
		})))
	}
	return list, err
}

func (t *trial) peers(n *node) (list []string, _ error) {
	var configuration api.RaftConfiguration
	err := t.get(n, "/v1/operator/raft/configuration", &configuration)
	for _, s := range configuration.Servers {
		list = append(list, describe(s.Node, s.ID, s.Address, "voter", s.Voter))
	}
	return list, err
}

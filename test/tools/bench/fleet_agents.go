//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/hashicorp/consul/api"
)

const (
	// agentsPerProcess keeps each process within the usual limit on open files.
	agentsPerProcess = 1000
	servicesPerAgent = 5
	// instancesPerService is of the services other than web, which has webInstances
	// in the fleet and one at the cluster's own client.
	instancesPerService = 50
	webInstances        = 2
)

// A fleet is clients without gossip, many to a process, and the cluster that they have joined.
type fleet struct {
	*cluster
	size  int
	hosts []*daemon
}

// withFleet runs work once every agent's instances are in the catalog.
func withFleet(size int, work func(*fleet) error) error {
	return withCluster(*muster, func(c *cluster) error {
		// Real agents have a disk each. These would queue for the one that the servers sync to.
		dir, err := os.MkdirTemp("/dev/shm", "muster-fleet-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		f := &fleet{cluster: c, size: size}
		defer func() {
			for _, h := range f.hosts {
				h.kill()
			}
		}()
		began := time.Now()
		for first := 0; first < size; first += agentsPerProcess {
			// Two processes start at a time. More would leave the servers too little of this machine.
			if err := f.awaitRegistered(first - agentsPerProcess); err != nil {
				return err
			}
			if err := f.startHost(dir, first, min(first+agentsPerProcess, size)); err != nil {
				return err
			}
		}
		if err = f.awaitRegistered(size); err == nil {
			progress("  %s agents registered in %s", count(float64(size)), span(time.Since(began)))
			err = work(f)
		}
		if err != nil {
			return fmt.Errorf("%w\nAgents:\n%s\nA server:\n%s", err, f.hosts[0].logTail(), c.servers[0].logTail())
		}
		return nil
	})
}

func buildAgents() error {
	if *agentsProgram != "" {
		return nil
	}
	*agentsProgram = filepath.Join(scratch, "agents")
	if output, err := exec.Command("go", "build", "-o", *agentsProgram, "muster/test/tools/agents").CombinedOutput(); err != nil {
		return fmt.Errorf("building the agents' program: %w\n%s", err, output)
	}
	return nil
}

// hostScript runs a process of agents at a low priority, since real agents take no CPU from
// servers. It lets their timers fire up to 20 ms late, so that they wake the process together.
const hostScript = `echo 20000000 >/proc/self/timerslack_ns && GOMAXPROCS=1 GOGC=200 exec nice -n 15 "$@"`

// startHost starts one process for the agents from first up to end. They all connect from one
// address, as from behind NAT.
func (f *fleet) startHost(dir string, first, end int) error {
	address := host(9, len(f.hosts)+1)
	h := &daemon{
		argv:    []string{"sh", "-c", hostScript, "sh", *agentsProgram, "-debug", net.JoinHostPort(address, "6060")},
		logPath: filepath.Join(dir, address+".log"),
	}
	for n := first; n < end; n++ {
		text, err := json.Marshal(f.settings(dir, n, address))
		if err != nil {
			return err
		}
		path := filepath.Join(dir, fleetNode(n)+".json")
		if err := os.WriteFile(path, text, 0o600); err != nil {
			return err
		}
		h.argv = append(h.argv, path)
	}
	f.hosts = append(f.hosts, h)
	return h.start()
}

func (f *fleet) settings(dir string, n int, address string) map[string]any {
	var services []map[string]any
	for i := range servicesPerAgent {
		name := f.service(n, i)
		services = append(services, map[string]any{
			"name": name, "port": 8080 + i, "tags": []string{"v1"},
			"check": map[string]any{"ttl": "1h", "status": api.HealthPassing},
		})
	}
	var servers []string
	for _, server := range f.servers {
		servers = append(servers, net.JoinHostPort(server.host, "8300"))
	}
	settings := map[string]any{
		"node_name": fleetNode(n), "data_dir": filepath.Join(dir, fleetNode(n)), "log_level": "warn",
		"bind_addr": address, "client_addr": fleetHost(n), "ports": map[string]any{},
		"gossip_lan": map[string]any{"enabled": false}, "retry_join": servers, "retry_interval": "1s",
		"services": services,
	}
	if *secure {
		secureAgent(settings, &api.Config{}, false)
	}
	settings["ports"].(map[string]any)["dns"] = -1
	return settings
}

// service names one of an agent's services. The first few agents run web in place of their first.
func (f *fleet) service(n, i int) string {
	if n < webInstances && i == 0 {
		return "web"
	}
	names := max(servicesPerAgent, f.size*servicesPerAgent/instancesPerService)
	return fmt.Sprint("service-", (n*servicesPerAgent+i)%names)
}

func fleetNode(n int) string { return fmt.Sprint("fleet-", n) }

// fleetHost is the address of an agent's HTTP API.
func fleetHost(n int) string { return fmt.Sprintf("127.78.%d.%d", n/250, 1+n%250) }

func dialFleetAgent(n int) (*httpConn, error) {
	return dialHTTP(net.JoinHostPort(fleetHost(n), "8500"))
}

func (f *fleet) awaitRegistered(agents int) error {
	if agents <= 0 {
		return nil
	}
	return await("the fleet to register", func() error {
		time.Sleep(500 * time.Millisecond)
		usage, _, err := f.servers[0].api.Operator().Usage(nil)
		if err != nil {
			return err
		}
		if got, want := usage.Usage["dc1"].ServiceInstances, agents*servicesPerAgent+len(f.servers); got < want {
			return fmt.Errorf("the catalog has %d of %d instances", got, want)
		}
		return nil
	})
}

// memberChecks returns, for each of the fleet's nodes that is alive, the index at which its
// serfHealth check last changed. A node that was failed and came back has a higher one.
func (f *fleet) memberChecks() (map[string]uint64, error) {
	checks, _, err := f.client.api.Health().State(api.HealthPassing, &api.QueryOptions{Filter: `CheckID == "serfHealth" and Node matches "^fleet-"`})
	indexes := map[string]uint64{}
	for _, check := range checks {
		indexes[check.Node] = check.ModifyIndex
	}
	return indexes, err
}

// countFailures returns how many nodes the catalog has failed, even briefly, since it gave
// the checks in known. It brings known up to date.
func (f *fleet) countFailures(known map[string]uint64) (failed int, _ error) {
	now, err := f.memberChecks()
	if err == nil && len(known) != f.size {
		err = errors.New("some agents were not alive to begin with")
	}
	for node, index := range known {
		if now[node] != index {
			failed++
			known[node] = now[node]
		}
	}
	return failed, err
}

// attached returns how many clients are attached to each server that answers.
func (f *fleet) attached() (clients []int) {
	for _, server := range f.servers {
		if n, err := server.stat("consul", "attached_clients"); err == nil {
			clients = append(clients, n)
		}
	}
	return clients
}

func (f *fleet) awaitAttached() error {
	return await("every agent to attach", func() error {
		time.Sleep(time.Second)
		total := 0
		for _, clients := range f.attached() {
			total += clients
		}
		if total < f.size {
			return fmt.Errorf("%d of %d are attached", total, f.size)
		}
		return nil
	})
}

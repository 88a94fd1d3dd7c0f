//go:build linux

package main

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"

	"github.com/hashicorp/consul/api"
	"golang.org/x/sync/errgroup"
)

// runFleet shows what agents cost the servers.
func runFleet() error {
	return withCluster(*muster, func(c *cluster) error { return errors.Join(c.printAgentCost(), c.printDeltaSize()) })
}

type restingServer struct {
	role      string
	live, cpu float64
}

func (c *cluster) serversAtRest() ([]restingServer, error) {
	leader, err := c.leader()
	if err != nil {
		return nil, err
	}
	resting := make([]restingServer, len(c.servers))
	var measuring errgroup.Group
	for i, server := range c.servers {
		measuring.Go(func() error {
			_, cpu, cpuErr := idleUsage(server)
			live, err := liveMemory(server)
			if resting[i] = (restingServer{"Follower", live, cpu}); server == leader {
				resting[i].role = "Leader"
			}
			return errors.Join(cpuErr, err)
		})
	}
	return resting, measuring.Wait()
}

var liveStats = regexp.MustCompile(`(?m)^# (?:HeapAlloc|Stack) = (\d+)`)

// liveMemory is the heap after a collection, and the stacks. Resident memory would
// mostly show garbage.
func liveMemory(a *agent) (bytes float64, _ error) {
	conn, err := dialHTTP(a.httpAddr())
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	profile, err := conn.do(http.MethodGet, "/debug/pprof/heap?gc=1&debug=1", nil)
	for _, match := range liveStats.FindAllSubmatch(profile, -1) {
		n, _ := strconv.ParseFloat(string(match[1]), 64) // it is all digits
		bytes += n
	}
	return bytes, err
}

// printAgentCost measures what idle clients, each with a service, ask of all the servers.
func (c *cluster) printAgentCost() error {
	const agents = 100
	before, err := c.serversAtRest()
	for n := 0; n < agents && err == nil; n++ {
		err = c.addServingClient()
	}
	if err := errors.Join(err, c.awaitHealthy()); err != nil {
		return err
	}
	after, err := c.serversAtRest()
	printHeader("Server", "Live memory", fmt.Sprintf("With %d more agents", agents), "CPU", "With them")
	for i := range after {
		printRow(after[i].role, count(before[i].live/1e3)+" kB", count(after[i].live/1e3)+" kB",
			fmt.Sprintf("%.1f%%", 100*before[i].cpu), fmt.Sprintf("%.1f%%", 100*after[i].cpu))
	}
	for _, a := range c.extras[1:] {
		a.kill()
	}
	c.extras = c.extras[:1]
	return err
}

func (c *cluster) addServingClient() error {
	a, err := c.addClient()
	if err != nil {
		return err
	}
	return await("a new agent", func() error {
		return a.api.Agent().ServiceRegister(&api.AgentServiceRegistration{Name: "worker", Port: 80})
	})
}

// printDeltaSize measures what an agent receives when one instance of a large service changes.
func (c *cluster) printDeltaSize() error {
	const large = 5000
	if _, err := register(c.servers[0].httpAddr(), 0, large, func(int) string { return "web" }); err != nil {
		return err
	}
	writer, err := dialHTTP(c.servers[0].httpAddr())
	if err != nil {
		return err
	}
	defer writer.Close()
	received := func(want int) (float64, error) {
		entries, _, err := c.client.api.Health().Service("web", "", true, nil)
		if err == nil && len(entries) != want {
			err = fmt.Errorf("%d instances pass, want %d", len(entries), want)
		}
		used, usageErr := c.client.usage()
		return used.read, errors.Join(err, usageErr)
	}
	start, startErr := c.client.usage()
	whole, wholeErr := received(large)
	changeErr := writer.put("/v1/catalog/register", registration(0, "web", api.HealthCritical))
	changed, err := received(large - 1)
	fmt.Printf("\nFor a service of %d instances the agent read %s bytes, and %s after one of them changed.\n",
		large, count(whole-start.read), count(changed-whole))
	return errors.Join(startErr, wholeErr, changeErr, err)
}

package harness

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/hashicorp/consul/api"

	"muster/internal/lib/testutil"
)

// Cluster is the agents of one datacenter, named server1... and client1....
type Cluster struct {
	Servers, Clients []*Agent
	t                testing.TB
}

// NewCluster prepares agents that all retry_join every server, without starting
// them. The changes apply to each: Config{"datacenter": "dc2"}, say.
func NewCluster(t testing.TB, servers, clients int, changes ...Config) *Cluster {
	t.Helper()
	c := &Cluster{t: t}
	for i := range servers {
		c.Servers = append(c.Servers, New(t, fmt.Sprint("server", i+1), Config{
			"server":           true,
			"bootstrap_expect": servers,
			"autopilot":        Config{"server_stabilization_time": "500ms"},
		}))
	}
	for i := range clients {
		c.Clients = append(c.Clients, New(t, fmt.Sprint("client", i+1)))
	}
	for _, a := range c.Agents() {
		if servers+clients > 1 {
			a.Configure(c.Join())
		}
		a.Configure(changes...)
	}
	return c
}

// StartCluster is NewCluster and Start.
func StartCluster(t testing.TB, servers, clients int, changes ...Config) *Cluster {
	t.Helper()
	return NewCluster(t, servers, clients, changes...).Start()
}

// Agents returns the servers and then the clients.
func (c *Cluster) Agents() []*Agent { return slices.Concat(c.Servers, c.Clients) }

// Join returns the setting that makes an agent join the servers where they are now.
func (c *Cluster) Join() Config {
	var addresses []string
	for _, server := range c.Servers {
		addresses = append(addresses, server.LANAddr())
	}
	return Config{"retry_join": addresses}
}

// Start starts every agent that is not running, and waits until all servers
// vote and each agent sees itself healthy in the catalog. With ACLs on, use
// NewCluster and set each agent's Token first.
func (c *Cluster) Start() *Cluster {
	c.t.Helper()
	for _, a := range c.Agents() {
		if !a.Running() {
			a.Launch()
		}
	}
	for _, a := range c.Agents() {
		a.WaitReady()
	}
	for _, a := range c.Agents() {
		a.WaitHealthy(a.Name())
	}
	if len(c.Servers) > 1 {
		c.Servers[0].WaitVoters(len(c.Servers))
	}
	return c
}

// Leader waits until a running server says that it leads. Resume paused servers
// first, or ask a given agent with WaitLeader.
func (c *Cluster) Leader() (leader *Agent) {
	c.t.Helper()
	testutil.Eventually(c.t, func() error {
		for _, leader = range c.Servers {
			if !leader.Running() {
				continue
			}
			if addr, err := leader.Client().Status().Leader(); err == nil && addr == leader.ServerAddr() {
				return nil
			}
		}
		return errors.New("no server leads")
	})
	return leader
}

// WaitLeader waits until the agent knows of a leader, and returns its ServerAddr.
func (a *Agent) WaitLeader() (addr string) {
	a.t.Helper()
	testutil.Eventually(a.t, func() (err error) {
		if addr, err = a.Client().Status().Leader(); err == nil && addr == "" {
			return fmt.Errorf("%s knows of no leader", a.Name())
		}
		return err
	})
	return addr
}

// WaitVoters waits until the Raft configuration has exactly this many voters.
func (a *Agent) WaitVoters(want int) {
	a.t.Helper()
	testutil.Eventually(a.t, func() error {
		raft, err := a.Client().Operator().RaftGetConfiguration(nil)
		if err != nil {
			return err
		}
		voters := slices.DeleteFunc(raft.Servers, func(s *api.RaftServer) bool { return !s.Voter })
		if len(voters) != want {
			return fmt.Errorf("%s sees %d voters, want %d", a.Name(), len(voters), want)
		}
		return nil
	})
}

// WaitHealthy waits until the catalog, read through the agent, shows a node's serfHealth passing.
func (a *Agent) WaitHealthy(node string) {
	a.t.Helper()
	testutil.Eventually(a.t, func() error {
		checks, _, err := a.Client().Health().Node(node, nil)
		if err != nil {
			return fmt.Errorf("reading the health of %s through %s: %w", node, a.Name(), err)
		}
		for _, check := range checks {
			if check.CheckID == "serfHealth" && check.Status == api.HealthPassing {
				return nil
			}
		}
		return fmt.Errorf("%s does not see %s alive in the catalog", a.Name(), node)
	})
}

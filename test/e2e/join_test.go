package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

// clusterIDOf waits until the agent has a cluster.
func clusterIDOf(t *testing.T, a *harness.Agent) (id string) {
	t.Helper()
	testutil.Eventually(t, func() error {
		self, err := a.Client().Agent().Self()
		if err != nil {
			return err
		}
		if id, _ = self["Member"]["Tags"].(map[string]any)["muster_cluster"].(string); id == "" {
			return fmt.Errorf("%s has no cluster", a.Name())
		}
		return nil
	})
	return id
}

func wantOneCluster(t *testing.T, id string, servers ...*harness.Agent) {
	t.Helper()
	for _, server := range servers {
		if got := clusterIDOf(t, server); got != id {
			t.Errorf("%s is in cluster %s, want %s", server.Name(), got, id)
		}
	}
}

// Reaching itself is not joining, by whatever route.
func TestReachingSelfIsNotJoining(t *testing.T) {
	t.Parallel()
	front := newBalancer(t)
	client := harness.New(t, "client")
	front.pointAt(client)
	selves := []string{client.LANAddr(), fmt.Sprint("localhost:", client.Ports.LAN), front.addr}
	client.Restart(joining(selves...))
	client.WaitLog(`ERROR.*self`)
	for _, self := range selves {
		if result := client.Run("join", self); result.Code == 0 || !strings.Contains(result.Stderr, "this agent itself") {
			t.Errorf("join %s: %+v", self, result)
		}
		must(t, client.Client().Agent().Join(self, false))
	}

	c := harness.NewCluster(t, 1, 0)
	lone := c.Servers[0]
	lone.Configure(harness.Config{"start_join": []string{lone.LANAddr()}})
	c.Start()
	if strings.Contains(lone.Log(), "ERROR") {
		t.Errorf("a lone server complained:\n%s", lone.Log())
	}
	lone.MustRun("join", client.LANAddr())

	late := newBalancer(t)
	early := harness.New(t, "early", harness.Config{"start_join": []string{late.addr}}).Start()
	early.WaitLog("could not join")
	late.pointAt(lone)
	waitCatalog(t, lone, "client early server1")
}

// Servers that formed two groups while starting merge, and bootstrap once.
func TestGroupsOfServersMerge(t *testing.T) {
	t.Parallel()
	for _, size := range []struct{ first, second, expect int }{{1, 2, 3}, {2, 3, 5}, {2, 3, 3}} {
		t.Run(fmt.Sprintf("%d+%d expecting %d", size.first, size.second, size.expect), func(t *testing.T) {
			t.Parallel()
			c := harness.NewCluster(t, size.first+size.second, 0, harness.Config{"bootstrap_expect": size.expect, "retry_interval": "1s"})
			groups := [][]*harness.Agent{c.Servers[:size.first], c.Servers[size.first:]}
			fronts := []*balancer{newBalancer(t), newBalancer(t)}
			for i, group := range groups {
				var names []string
				for _, server := range group {
					server.Restart(joining(group[0].LANAddr(), fronts[1-i].addr))
					names = append(names, server.Name())
				}
				waitListed(t, strings.Join(names, " "), group...)
			}
			if size.second >= size.expect {
				groups[1][0].WaitLeader()
			}
			took := stopwatch(t, "merge")
			for i, front := range fronts {
				front.pointAt(groups[i][0])
			}
			for _, server := range c.Servers {
				server.WaitLeader()
			}
			took()
			waitVoting(t, c.Servers...)
			wantOneCluster(t, clusterIDOf(t, groups[1][0]), c.Servers...)
		})
	}
}

// After every server was stopped, they start in any order, with no join list.
func TestStoppedServersFindEachOtherAgain(t *testing.T) {
	t.Parallel()
	for name, stopping := range map[string]harness.Config{
		"without leaving": {},
		"leaving":         {"leave_on_terminate": true, "rejoin_after_leave": true, "performance": harness.Config{"leave_drain_time": "10ms"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.StartCluster(t, 3, 0, stopping)
			id := clusterIDOf(t, c.Servers[0])
			c.Servers[0].MustRun("kv", "put", "kept", "yes")
			backwards := slices.Clone(c.Servers)
			slices.Reverse(backwards)
			for _, order := range [][]*harness.Agent{c.Servers, backwards} {
				for _, server := range c.Servers {
					if code := server.Stop(); code != 0 {
						t.Errorf("%s exited with %d", server.Name(), code)
					}
				}
				took := stopwatch(t, "start again")
				for _, server := range order {
					server.Restart(harness.Config{"retry_join": nil})
				}
				waitVoting(t, c.Servers...)
				took()
				waitCatalog(t, order[0], "server1 server2 server3")
				wantPhrases(t, order[0].MustRun("kv", "get", "kept"), "yes")
				wantOneCluster(t, id, c.Servers...)
			}
		})
	}
}

// Two clusters never merge, and the refusal's way across works.
func TestSeparateClustersAreNeverMerged(t *testing.T) {
	t.Parallel()
	one := harness.StartCluster(t, 1, 1)
	client, other := one.Clients[0], harness.StartServer(t, renamedTo("other"))
	for _, a := range one.Agents() {
		ours := clusterIDOf(t, a)
		result := a.Run("join", other.LANAddr())
		if result.Code == 0 {
			t.Errorf("%s joined: %+v", a.Name(), result)
		}
		wantPhrases(t, result.Stderr, ours, clusterIDOf(t, other), "muster leave", "empty its data directory")
	}
	waitListed(t, "other", other)

	client.MustRun("leave")
	client.WaitExit()
	client.Wipe()
	client.Restart(joining(other.LANAddr()))
	waitCatalog(t, other, "client1 other")
	waitCatalog(t, one.Servers[0], "server1")
}

// A server with an empty disk asks before it bootstraps, and earns its vote anew.
func TestWipedServerAsksBeforeBootstrapping(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, 0)
	server := c.Servers[0]
	id, cluster := nodeIDOf(t, server), clusterIDOf(t, server)
	server.MustRun("kv", "put", "kept", "yes")
	for _, eager := range []harness.Config{{"bootstrap_expect": 1}, {"bootstrap_expect": nil, "bootstrap": true}} {
		promotions := strings.Count(eventsOf(t, server, id), "promoted")
		server.Kill()
		server.Wipe()
		server.Restart(eager, harness.Config{"node_id": id})
		waitText(t, "promotions", fmt.Sprint(promotions+1), func() ([]string, error) {
			return []string{fmt.Sprint(strings.Count(eventsOf(t, c.Servers[1], id), "promoted"))}, nil
		})
		waitVoting(t, c.Servers...)
		wantOneCluster(t, cluster, server)
		wantPhrases(t, server.MustRun("kv", "get", "-stale", "kept"), "yes")
	}
}

// Both spellings of auto-join find a server through a stand-in for EC2.
func TestAutoJoinThroughAWS(t *testing.T) {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	ec2 := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("Filter.1.Name") != "tag:role" || r.FormValue("Filter.1.Value.1") != "muster server" {
			t.Errorf("asked for %v", r.Form)
		}
		fmt.Fprint(w, `<DescribeInstancesResponse><reservationSet><item><reservationId>r-1</reservationId><instancesSet>
			<item><instanceId>i-1</instanceId><privateIpAddress>127.0.0.1</privateIpAddress></item>
			</instancesSet></item></reservationSet></DescribeInstancesResponse>`)
	}))
	defer ec2.Close()
	server := harness.StartServer(t)
	// EC2 gives no port, so the agent's own applies.
	samePort := harness.Config{"bind_addr": otherLoopback(t), "ports": harness.Config{"serf_lan": server.Ports.LAN}}
	for name, autoJoin := range map[string]harness.Config{
		"string": joining(`provider=aws region=eu-west-1 access_key_id=KEY secret_access_key=hush tag_key=role tag_value="muster server" endpoint=` + ec2.URL),
		"block": {"retry_join_ec2": harness.Config{
			"region": "eu-west-1", "access_key_id": "KEY", "secret_access_key": "hush", "tag_key": "role", "tag_value": "muster server", "endpoint": ec2.URL,
		}},
	} {
		client := harness.New(t, name, samePort, autoJoin).Start()
		server.WaitHealthy(name)
		client.Stop()
		if strings.Contains(client.Log(), "hush") {
			t.Errorf("the secret is in the log:\n%s", client.Log())
		}
	}
}

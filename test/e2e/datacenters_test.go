package e2e

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/miekg/dns"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

const (
	firstWANKey  = "pUqJrVyVRj5jsiYEkM/tFQYfWyJIv4s3XkvDwy7Cu5s="
	secondWANKey = "5K9OtfP7efFrNKe5WCQvXvnaXJ5cWP0SvXiwe0kkjM4="
)

func newDatacenter(t *testing.T, name string, servers, clients int) *harness.Cluster {
	return harness.NewCluster(t, servers, clients, harness.Config{
		"datacenter":          name,
		"encrypt":             firstWANKey,
		"translate_wan_addrs": true,
		"retry_interval_wan":  "250ms",
		"gossip_wan":          harness.Config{"gossip_interval": "100ms", "probe_interval": "500ms", "probe_timeout": "400ms"},
	})
}

func joinWAN(servers ...*harness.Agent) harness.Config {
	var addresses []string
	for _, server := range servers {
		addresses = append(addresses, server.WANAddr())
	}
	return harness.Config{"retry_join_wan": addresses}
}

// waitFirstAddress waits until the first answer for a name is this address, or
// with "" until there is none.
func waitFirstAddress(t *testing.T, agent *harness.Agent, name, want string) {
	t.Helper()
	testutil.Eventually(t, func() error {
		reply, err := agent.Lookup(name, dns.TypeA)
		if err != nil || want == "" && reply.Rcode == dns.RcodeNameError {
			return err
		}
		if len(reply.Answer) == 0 || reply.Answer[0].(*dns.A).A.String() != want {
			return fmt.Errorf("want %q, got\n%v", want, reply)
		}
		return nil
	})
}

func waitRefusal(t *testing.T, want string, try func() error) {
	t.Helper()
	testutil.Eventually(t, func() error {
		if err := try(); err == nil || !strings.Contains(err.Error(), want) {
			return fmt.Errorf("got %w, want an error with %q", err, want)
		}
		return nil
	})
}

// placeWeb registers, through any agent, one instance of web in datacenter dcN, at
// 10.N.0.1 or over the WAN at 198.51.100.N.
func placeWeb(t *testing.T, through *api.Client, n int, status string) {
	t.Helper()
	testutil.Eventually(t, func() error {
		_, err := through.Catalog().Register(&api.CatalogRegistration{
			Datacenter: fmt.Sprint("dc", n), Node: "host", Address: fmt.Sprintf("10.%d.0.1", n),
			TaggedAddresses: map[string]string{"wan": fmt.Sprint("198.51.100.", n)},
			Service:         &api.AgentService{Service: "web", Port: 80},
			Check:           &api.AgentCheck{CheckID: "up", Name: "up", ServiceID: "web", Status: status},
		}, nil)
		return err
	})
}

// TestThreeDatacenters works through a client of dc1, while dc2 is cut off and
// comes back.
func TestThreeDatacenters(t *testing.T) {
	t.Parallel()
	dc1, dc2, dc3 := newDatacenter(t, "dc1", 1, 1), newDatacenter(t, "dc2", 2, 0), newDatacenter(t, "dc3", 1, 0)
	home, agent := dc1.Servers[0], dc1.Clients[0]
	dc3.Servers[0].Configure(joinWAN(home))
	dc1.Start()
	dc2.Start()
	dc3.Start()
	client := agent.Client()

	// Joining one server joins its whole datacenter.
	home.MustRun("join", "-wan", dc2.Servers[0].WANAddr())
	const everyone = "server1.dc1 server1.dc2 server1.dc3 server2.dc2"
	waitWAN(t, home, everyone)
	waitWAN(t, dc3.Servers[0], everyone)
	if got := strings.Fields(agent.MustRun("catalog", "datacenters")); len(got) != 3 || got[0] != "dc1" {
		t.Errorf("datacenters are %v, want three with dc1 first", got)
	}
	for n := 1; n <= 3; n++ {
		placeWeb(t, client, n, api.HealthPassing)
	}

	t.Run("requests name a datacenter", func(t *testing.T) { testRemoteRequests(t, agent, dc2) })
	t.Run("keys reach every pool", func(t *testing.T) {
		testutil.Eventually(t, func() error { return client.Operator().KeyringInstall(secondWANKey, nil) })
		testutil.Eventually(t, func() error {
			pools, err := dc3.Servers[0].Client().Operator().KeyringList(nil)
			pools = slices.DeleteFunc(pools, func(pool *api.KeyringResponse) bool { return pool.Keys[secondWANKey] < pool.NumNodes })
			if err == nil && len(pools) != 4 {
				return fmt.Errorf("%d pools have the key, want the WAN and three LANs", len(pools))
			}
			return err
		})
	})

	_, _, err := client.PreparedQuery().Create(&api.PreparedQueryDefinition{
		Name: "listed", Service: api.ServiceQuery{Service: "web", Failover: api.QueryFailoverOptions{Datacenters: []string{"dc9", "dc2", "dc3"}}},
	}, nil)
	if err == nil {
		_, _, err = client.PreparedQuery().Create(&api.PreparedQueryDefinition{
			Name: "nearest", Service: api.ServiceQuery{Service: "web", Failover: api.QueryFailoverOptions{NearestN: 2}},
		}, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	waitFirstAddress(t, agent, "listed.query.consul", "10.1.0.1")
	placeWeb(t, client, 1, api.HealthCritical)
	waitFirstAddress(t, agent, "listed.query.consul", "198.51.100.2")

	for _, server := range dc2.Servers {
		server.Pause()
	}
	testutil.Eventually(t, func() error {
		result, _, err := client.PreparedQuery().Execute("listed", nil)
		if err == nil && (result.Datacenter != "dc3" || result.Failovers != 2 || result.Nodes[0].Node.Address != "198.51.100.3") {
			return fmt.Errorf("want dc3's instance after two failovers, got %+v", result)
		}
		return err
	})
	waitFirstAddress(t, agent, "nearest.query.consul", "198.51.100.3")
	waitRefusal(t, `no server currently reachable: datacenter "dc2"`, func() error {
		_, _, err := client.KV().Get("where", &api.QueryOptions{Datacenter: "dc2"})
		return err
	})
	agent.MustRun("kv", "put", "still", "working")
	waitWAN(t, home, "server1.dc1 server1.dc2:failed server1.dc3 server2.dc2:failed")

	for _, server := range dc2.Servers {
		server.Resume()
	}
	waitWAN(t, home, everyone)
	waitFirstAddress(t, agent, "listed.query.consul", "198.51.100.2")
	placeWeb(t, client, 1, api.HealthPassing)
	waitFirstAddress(t, agent, "nearest.query.consul", "10.1.0.1")
}

func testRemoteRequests(t *testing.T, agent *harness.Agent, dc2 *harness.Cluster) {
	client, there := agent.Client(), &api.QueryOptions{Datacenter: "dc2"}
	shows := func(want string, args ...string) {
		t.Helper()
		testutil.Eventually(t, func() error {
			if got := agent.Run(args...); got.Code != 0 || !strings.Contains(got.Stdout, want) {
				return fmt.Errorf("muster %q: %+v, want %q", args, got, want)
			}
			return nil
		})
	}
	shows("Success", "kv", "put", "-datacenter=dc2", "where", "there")
	shows("there", "kv", "get", "-datacenter=DC2", "-stale", "where")
	shows("198.51.100.2", "catalog", "nodes", "-datacenter=dc2")
	if pair, _, err := client.KV().Get("where", nil); pair != nil || err != nil {
		t.Errorf("dc1 has dc2's key: %v, %v", pair, err)
	}
	waitFirstAddress(t, agent, "web.service.dc2.consul", "198.51.100.2")
	waitFirstAddress(t, agent, "web.service.dc9.consul", "")
	waitRefusal(t, `500 (No path to datacenter "dc9"`, func() error {
		_, _, err := client.Catalog().Nodes(&api.QueryOptions{Datacenter: "dc9"})
		return err
	})
	testutil.Eventually(t, func() error {
		if raft, err := client.Operator().RaftGetConfiguration(there); err != nil || len(raft.Servers) != 2 {
			return fmt.Errorf("dc2's Raft peers are %+v, %w", raft, err)
		}
		leader, err := client.Status().LeaderWithQueryOptions(there)
		if err == nil && leader != dc2.Leader().ServerAddr() {
			return fmt.Errorf("%s is not dc2's leader", leader)
		}
		return err
	})

	// A blocked query wakes on a write that is made over there.
	_, meta, err := client.KV().Get("where", there)
	if err != nil {
		t.Fatal(err)
	}
	woken := make(chan string, 1)
	go func() {
		pair, _, err := client.KV().Get("where", &api.QueryOptions{Datacenter: "dc2", WaitIndex: meta.LastIndex})
		woken <- fmt.Sprintf("%s %v", orNoPair(pair).Value, err)
	}()
	dc2.Servers[1].MustRun("kv", "put", "where", "changed")
	if got := <-woken; got != "changed <nil>" {
		t.Errorf("the blocked query gave %s", got)
	}

	expectAs(t, agent, "", "GET /v1/catalog/datacenters?dc=dc2", `200 \["dc1",`)
	expectAs(t, agent, "", "GET /v1/coordinate/datacenters?dc=dc9", "200")

	// A session over there needs a node over there.
	for _, datacenter := range []string{"-datacenter=dc1", "-datacenter=dc2"} {
		shows("job/.lock", "lock", datacenter, "job", harness.Binary(), "kv", "get", "-keys", datacenter, "job/")
	}

	shows("Event ID", "event", "-datacenter=dc2", "-name=deploy")
	testutil.Eventually(t, func() error {
		events, _, err := dc2.Servers[1].Client().Event().List("deploy", nil)
		if err == nil && len(events) == 0 {
			return fmt.Errorf("the event has not reached dc2")
		}
		return err
	})
	if events, _, err := client.Event().List("deploy", nil); len(events) > 0 || err != nil {
		t.Errorf("dc1 has dc2's event: %v, %v", events, err)
	}

	// A snapshot streams across the WAN in both directions.
	saved, _, err := client.Snapshot().Save(there)
	if err != nil {
		t.Fatal(err)
	}
	archive, err := io.ReadAll(saved)
	if err != nil {
		t.Fatal(err)
	}
	shows("Success", "kv", "put", "-datacenter=dc2", "where", "overwritten")
	if err := client.Snapshot().Restore(&api.WriteOptions{Datacenter: "dc2"}, strings.NewReader(string(archive))); err != nil {
		t.Fatal(err)
	}
	shows("changed", "kv", "get", "-datacenter=dc2", "where")
}

func orNoPair(pair *api.KVPair) *api.KVPair {
	if pair == nil {
		return &api.KVPair{}
	}
	return pair
}

// TestWANMembership checks that servers come, change and go in the WAN pool as
// agents do in a LAN pool.
func TestWANMembership(t *testing.T) {
	t.Parallel()
	home, far := newDatacenter(t, "dc1", 1, 0).Servers[0], newDatacenter(t, "dc2", 1, 0).Servers[0]
	home.Configure(harness.Config{"gossip_wan": harness.Config{"suspicion_mult": 2}})
	home.Start()
	far.Start()
	refused := func(want string, args ...string) {
		t.Helper()
		if got := home.Run(args...); got.Code == 0 || !strings.Contains(got.Stderr, want) {
			t.Errorf("muster %q: %+v, want a failure with %q", args, got, want)
		}
	}
	refused("this agent itself", "join", "-wan", home.WANAddr())
	refused("a LAN pool holds one datacenter", "join", far.LANAddr())
	refused("serf_wan port", "join", "-wan", far.LANAddr())
	waitWAN(t, home, "server1.dc1")
	reachesFar := func() {
		t.Helper()
		testutil.Eventually(t, func() error {
			_, err := home.Client().KV().Put(&api.KVPair{Key: "k"}, &api.WriteOptions{Datacenter: "dc2"})
			return err
		})
	}

	// It finds the pool again by itself, under a new name and at a new address.
	home.MustRun("join", "-wan", far.WANAddr())
	reachesFar()
	far.Stop()
	far.MovePorts()
	far.Restart(harness.Config{"node_name": "renamed.example.com"})
	waitWAN(t, home, "renamed.example.com.dc2 server1.dc1")
	reachesFar()

	// A new machine takes the name, and with it the datacenter is a new cluster, which is let in only when asked.
	far.Kill()
	waitWAN(t, home, "renamed.example.com.dc2:failed server1.dc1")
	far.Wipe()
	far.MovePorts()
	far.Restart(joinWAN(home))
	far.WaitLog("operator raft take-over")
	refused(`datacenter "dc2"`, "kv", "get", "-datacenter=dc2", "k")
	awaitRun(t, far, "has taken over", "operator", "raft", "take-over")
	waitWAN(t, far, "renamed.example.com.dc2 server1.dc1")
	waitWAN(t, home, "renamed.example.com.dc2 server1.dc1")
	reachesFar()

	refused("is alive", "force-leave", "-wan", "renamed.example.com.dc2")
	far.Kill()
	home.MustRun("force-leave", "-wan", "-prune", "renamed.example.com.dc2")
	waitWAN(t, home, "server1.dc1")
	if got := home.MustRun("catalog", "datacenters"); got != "dc1\n" {
		t.Errorf("datacenters are %q after the last server of dc2 was removed", got)
	}

	// A datacenter whose servers leave is no longer offered.
	far.Start()
	reachesFar()
	far.MustRun("leave")
	waitWAN(t, home, "renamed.example.com.dc2:left server1.dc1")
	refused(`No path to datacenter "dc2"`, "kv", "get", "-datacenter=dc2", "k")
}

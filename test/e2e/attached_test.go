package e2e

import (
	"fmt"
	"net"
	"slices"
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/internal/security/authmethod/authtest"
	"muster/test/harness"
)

func withoutGossip() harness.Config {
	return harness.Config{"gossip_lan": harness.Config{"enabled": false}}
}

// attachedTo waits until a client is attached, and returns its server's name.
func attachedTo(t *testing.T, a *harness.Agent) (server string) {
	t.Helper()
	testutil.Eventually(t, func() error {
		self, err := a.Client().Agent().Self()
		if err != nil {
			return err
		}
		server, _ = self["Stats"]["serf_lan"].(map[string]any)["attached_to"].(string)
		if server == "" {
			return fmt.Errorf("%s is attached to no server", a.Name())
		}
		return nil
	})
	return server
}

func TestAnAttachedClientLivesTheSameLife(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1, 1)
	server, gossiper := c.Servers[0], c.Clients[0]
	scripts := harness.Config{"disable_remote_exec": false}
	// One joins at a server's gossip port, one through another client, and one finds the
	// gossip port closed.
	web := harness.New(t, "web", withoutGossip(), c.Join(), offering("web"), scripts).Start()
	spot := harness.New(t, "spot", withoutGossip(), joining(gossiper.LANAddr()), harness.Config{"advertise_reconnect_timeout": "1s"}).Start()
	walled := harness.New(t, "walled", withoutGossip(), joining("localhost"), harness.Config{"ports": harness.Config{"server": server.Ports.Server}}).Start()
	waitListed(t, "client1 server1 spot walled web", server, gossiper, web, walled)
	waitCatalog(t, server, "client1 server1 spot walled web+web")
	port, err := net.Listen("tcp", web.LANAddr())
	require.NoError(t, err, "it opens no gossip port")
	port.Close()

	spot.Kill()
	walled.Kill()
	gossiper.MustRun("event", "-name=deploy", "-service=web", "v2")
	awaitAs(t, web, "", "GET /v1/event/list", `200 .*"Name":"deploy"`)
	expectRun(t, server, 0, "web: ran", "exec", "-wait", "5s", "-node", "^web$", "echo ran")
	gossiper.MustRun("maint", "-node=web", "-enable")
	awaitAs(t, web, "", "GET /v1/health/service/web?passing", `200 \[\]`)
	gossiper.MustRun("maint", "-node=web", "-disable")
	expectRun(t, web, 1, "without gossip has none", "rtt", "web", "web")
	expectAs(t, web, "", "GET /v1/catalog/nodes?near=_agent", `200 .*"Node":"server1"`)
	expectRun(t, gossiper, 1, "alive", "force-leave", "web")

	waitListed(t, "client1 server1 walled:failed web", server, gossiper, web)
	waitCatalog(t, server, "client1 server1 walled:critical web+web")
	awaitFleetFinding(t, web, 0, "failed-nodes walled")
	gossiper.MustRun("force-leave", "walled")
	waitListed(t, "client1 server1 walled:left web", server, gossiper, web)
	web.MustRun("force-leave", "-prune", "walled")
	waitListed(t, "client1 server1 web", server, gossiper, web)

	id := nodeIDOf(t, web)
	web.Restart(renamedTo("www"), joining())
	waitCatalog(t, server, "client1 server1 www+web")
	waitListed(t, "client1 server1 www", server, gossiper, web)
	require.Equal(t, "joined renamed", eventsOf(t, server, id))

	heir := harness.New(t, "www", withoutGossip(), joining(server.ServerAddr()), offering("new")).Start()
	heir.WaitLog(waitingFor(t, web))
	waitOwner(t, web, server, gossiper)
	web.Kill()
	waitCatalog(t, server, "client1 server1 www+new")
	waitOwner(t, heir, server, gossiper, heir)

	require.Zero(t, heir.Stop())
	waitCatalog(t, server, "client1 server1")
	waitListed(t, "client1 server1 www:left", server, gossiper)

	// A node keeps its place when its agent stops gossiping.
	id = nodeIDOf(t, gossiper)
	gossiper.Restart(withoutGossip())
	awaitAs(t, server, "", "GET /v1/agent/members?filter=Name==client1", `200 .*"gossip":"0".*"Status":1`)
	gossiper.WaitHealthy("client1")
	require.Equal(t, id, nodeIDOf(t, gossiper))
}

func TestServersComeAndGoUnderAttachedClients(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3, 3)
	for _, client := range c.Clients {
		client.Configure(withoutGossip())
	}
	c.Start()
	serverOf := func(client *harness.Agent) *harness.Agent {
		name := attachedTo(t, client)
		return c.Servers[slices.IndexFunc(c.Servers, func(s *harness.Agent) bool { return s.Name() == name })]
	}
	client := c.Clients[0]
	session, _, err := client.Client().Session().Create(nil, nil)
	must(t, err)
	awaitMove := func(from *harness.Agent) {
		testutil.Eventually(t, func() error {
			if serverOf(client) == from {
				return fmt.Errorf("it is still attached to %s", from.Name())
			}
			return nil
		})
	}

	frozen := serverOf(client)
	frozen.Pause()
	awaitMove(frozen)
	frozen.Resume()

	for _, server := range c.Servers {
		server.Kill()
	}
	c.Start()
	for _, client := range c.Clients {
		attachedTo(t, client)
	}

	killed := serverOf(client)
	killed.Kill()
	awaitMove(killed)

	// By the time that a dead client has failed, a wrongly lost one would have too.
	victim := c.Clients[2]
	awaitAs(t, c.Leader(), "", "GET /v1/agent/members?filter=Name==client3", `200 .*"muster":"\d`)
	victim.Kill()
	awaitAs(t, client, "", "GET /v1/health/node/client3", `200 .*"Status":"critical"`)
	for _, client := range c.Clients[:2] {
		require.Equal(t, "joined", eventsOf(t, client, nodeIDOf(t, client)))
	}
	kept, _, err := client.Client().Session().Info(session, &api.QueryOptions{})
	must(t, err)
	require.NotNil(t, kept)
}

func TestAnAttachedClientProvesTheKeyAndFollowsRotations(t *testing.T) {
	t.Parallel()
	old, next := keygen(t), keygen(t)
	authority, issuer := harness.NewAuthority(t), authtest.NewIssuer(t)
	c := closedCluster(t, 1, 0, authority.Issue("-server").Config(), takesIntroductions(issuer),
		withTokens(harness.Config{"initial_management": rootToken, "agent": rootToken}),
		harness.Config{"encrypt": old, "auto_encrypt": harness.Config{"allow_tls": true}},
	).Start()
	server := c.Servers[0]
	newClient := func(name string, config ...harness.Config) *harness.Agent {
		a := harness.New(t, name, withoutGossip(), harness.Config{"ca_file": authority.CAFile, "verify_server_hostname": true})
		a.Configure(config...)
		a.Token = rootToken
		return a.Start()
	}
	withKey := func(key string) harness.Config {
		return harness.Config{
			"encrypt": key, "auto_encrypt": harness.Config{"tls": true}, "retry_join": []string{server.ServerAddr()},
			"acl": harness.Config{"enabled": true, "default_policy": "deny", "tokens": harness.Config{"agent": rootToken}},
		}
	}
	keyed := newClient("keyed", withKey(old))
	introduced := newClient("introduced", harness.Config{"auto_config": harness.Config{
		"enabled": true, "intro_token": issuer.Sign(map[string]any{"sub": "introduced"}), "server_addresses": []string{server.ServerAddr()},
	}})
	early := newClient("early", withKey(next))
	early.WaitLog("does not hold the server's primary gossip key")
	early.Kill()
	waitListed(t, "introduced keyed server1", server, keyed, introduced)
	expectAs(t, keyed, "", "GET /v1/agent/members", `200 \[\]`)

	for _, step := range []string{"-install=" + next, "-use=" + next, "-remove=" + old} {
		keyed.MustRun("keyring", step)
	}
	listed := server.MustRun("keyring", "-list")
	require.Contains(t, listed, next+" [3/3]")
	require.NotContains(t, listed, old)

	keyed.Restart()
	attachedTo(t, keyed)
	early.Start()
	newClient("late", withKey(old)).WaitLog("does not hold the server's primary gossip key")
	waitListed(t, "early introduced keyed server1", server)
}

func TestAnAttachedClientChoosesItsClusterOnce(t *testing.T) {
	t.Parallel()
	server := harness.StartServer(t)
	client := harness.New(t, "client1", withoutGossip(), joining(server.ServerAddr())).Start()
	client.WaitHealthy("client1")
	id := clusterIDOf(t, client)

	stranger := harness.StartServer(t, renamedTo("stranger"))
	stranger.Kill()
	server.Kill()
	stranger.Restart(harness.Config{"ports": harness.Config{"server": server.Ports.Server}})
	client.WaitLog("take-over " + id)
	client.Restart()
	client.WaitLog("take-over " + id)
	waitCatalog(t, stranger, "stranger")

	awaitRun(t, stranger, "has taken over", "operator", "raft", "take-over", id)
	waitCatalog(t, stranger, "client1 stranger")
	require.Equal(t, clusterIDOf(t, stranger), clusterIDOf(t, client))
}

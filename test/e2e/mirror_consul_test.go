//go:build consul

package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"
	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/pace"
	"muster/internal/lib/testutil"
	"muster/test/harness"
)

// securedSide is what all agents of one side share: gossip encryption, and TLS from its own authority.
type securedSide struct {
	certificate harness.Certificate
	gossipKey   string
}

func (s securedSide) agent(t *testing.T, name string, settings ...harness.Config) *harness.Agent {
	a := harness.New(t, name, sampleACLs, harness.Config{
		"encrypt": s.gossipKey, "ca_file": s.certificate.CAFile, "cert_file": s.certificate.CertFile, "key_file": s.certificate.KeyFile,
		"verify_incoming": true, "verify_outgoing": true, "verify_server_hostname": true,
		"acl": harness.Config{"tokens": harness.Config{"default": sampleRoot}}, // for DNS
	})
	a.Token = sampleRoot
	a.Configure(settings...)
	a.ServeHTTPS(s.certificate)
	a.Configure(harness.Config{"ports": harness.Config{"http": -1}})
	return a
}

func (s securedSide) startConsul(t *testing.T, name string, settings ...harness.Config) *oldAgent {
	old := &oldAgent{Agent: s.agent(t, name, settings...), t: t}
	old.Configure(harness.Config{
		"disable_update_check": true, "log_level": "error", "performance": harness.Config{"raft_multiplier": 1},
		"ports": harness.Config{"grpc_tls": nil},
	})
	old.start()
	return old
}

// callService finds a service by HTTP and by DNS, and calls an instance from each answer.
func callService(a *harness.Agent, client *api.Client, service, path string) error {
	entries, _, err := client.Health().Service(service, "", true, nil)
	if err != nil || len(entries) == 0 {
		return fmt.Errorf("%s finds no healthy %s: %w", a.Name(), service, err)
	}
	reply, err := a.Lookup(service+".service.consul", dns.TypeSRV)
	if err != nil || len(reply.Answer) == 0 {
		return fmt.Errorf("%s has no %s in DNS: %w", a.Name(), service, err)
	}
	for _, port := range []int{entries[0].Service.Port, int(reply.Answer[0].(*dns.SRV).Port)} {
		response, err := http.Get("http://" + net.JoinHostPort(entries[0].Node.Address, strconv.Itoa(port)) + path)
		if err != nil {
			return err
		}
		body, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if string(body) != service {
			return fmt.Errorf("%s answers %q", service, body)
		}
	}
	return nil
}

// TestMovingALiveFleet follows docs/migrating.md, with the Consul on PATH.
func TestMovingALiveFleet(t *testing.T) {
	t.Parallel()
	oldSide := securedSide{harness.NewAuthority(t).Issue("-server"), "pUqJrVyVRj5jsiYEkM/tFQYfWyJIv4s3XkvDwy7Cu5s="}
	newSide := securedSide{harness.NewAuthority(t).Issue("-server"), "5K9N1nFJ0b3mQ0n3v1bXr0m7t8kq2yJ6wZ4uVh8cA1E="}
	alone := harness.Config{"server": true, "bootstrap": true}
	server := newSide.agent(t, "new", alone)
	server.Launch()
	oldServer := oldSide.startConsul(t, "old", alone)
	server.WaitReady()
	server.WaitHealthy("new")
	sides, clients := []*harness.Agent{oldServer.Agent, server}, []*api.Client{oldServer.Client(), server.Client()}
	from, to := clients[0], clients[1]

	// Each host runs both services, registered through the API. Asked to, one calls the other
	// through the side that the request names.
	var oldHosts []*oldAgent
	for _, name := range []string{"host1", "host2"} {
		host := oldSide.startConsul(t, name, harness.Config{"retry_join": []string{oldServer.LANAddr()}})
		oldHosts = append(oldHosts, host)
		for service, other := range map[string]string{"orders": "billing", "billing": "orders"} {
			app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if side, err := strconv.Atoi(r.URL.Query().Get("side")); err == nil {
					if err := callService(sides[side], clients[side], other, "/"); err != nil {
						fmt.Fprint(w, err)
					}
				}
				fmt.Fprint(w, service)
			}))
			t.Cleanup(app.Close)
			putJSON(t, host.Client(), "/v1/agent/service/register", harness.Config{
				"Name": service, "Port": netip.MustParseAddrPort(app.Listener.Addr().String()).Port(), "Check": harness.Config{"TTL": "1h"},
			})
			must(t, host.Client().Agent().UpdateTTL("service:"+service, "up", api.HealthPassing))
		}
	}
	// Consul may also list, for a while, what an agent that has gone had registered.
	waitBoth := func(inConsul ...string) {
		t.Helper()
		for _, service := range []string{"orders", "billing"} {
			testutil.Eventually(t, func() error {
				entries, _, err := from.Health().Service(service, "", true, nil)
				for _, name := range inConsul {
					if err == nil && !slices.ContainsFunc(entries, func(e *api.ServiceEntry) bool { return e.Node.Node == name }) {
						return fmt.Errorf("Consul has no healthy %s on %s", service, name)
					}
				}
				return err
			})
			waitInstances(t, to, service, "[host1 passing host2 passing]")
		}
	}

	tls := []string{"-from-ca-file", oldSide.certificate.CAFile, "-from-client-cert", oldSide.certificate.CertFile, "-from-client-key", oldSide.certificate.KeyFile}
	migrate := func(code int, pattern string, flags ...string) {
		t.Helper()
		expectRun(t, server, code, pattern, append(append([]string{"migrate", "-from", oldServer.URL()}, tls...), flags...)...)
	}
	expectRun(t, server, 1, "Consul: .*certificate", "migrate", "-from", oldServer.URL())
	migrate(0, "nothing that was examined stands in the way", "-check")
	mirror := startFollowing(t, server, oldServer.URL(), append(tls, "-two-way")...)
	standby := launchMirror(t, server, oldServer.URL(), append(tls, "-two-way")...)
	standby.waitFor("Standing by")
	waitBoth("host1", "host2")

	// Callers on both sides resolve, call and write keys until the end.
	ctx, stopCallers := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	var written [2]atomic.Int64
	defer callers.Wait()
	defer stopCallers()
	for side := range sides {
		callers.Go(func() {
			for n := int64(0); pace.Sleep(ctx, 50*time.Millisecond); n++ {
				err := callService(sides[side], clients[side], []string{"orders", "billing"}[n%2], fmt.Sprint("/?side=", side))
				if err == nil {
					_, err = clients[side].KV().Put(&api.KVPair{Key: fmt.Sprintf("side%d/%d", side, n), Value: []byte("v")}, nil)
				}
				if err != nil {
					t.Error(err)
					return
				}
				written[side].Store(n + 1)
			}
		})
	}
	move := func(old *oldAgent) *harness.Agent {
		_ = old.cmd.Wait() // it was stopped
		return newSide.agent(t, old.Name(), harness.Config{"retry_join": []string{server.LANAddr()}, "import_data_dir": old.DataDir}).Start()
	}

	// One agent leaves, so Consul's leader removes its node. The other is killed, so the leader fails it.
	must(t, oldHosts[0].Client().Agent().Leave())
	host1 := move(oldHosts[0])
	waitBoth("host1-muster", "host2")
	expectRun(t, server, 0, `(?s)running, two-way.*host1 +\S+ +muster.*host2 +\S+ +consul .*old +\S+ +consul-server.*Hosts still on Consul: 1`, "migrate", "-status")

	putJSON(t, host1.Client(), "/v1/agent/service/register", harness.Config{"Name": "proxy", "Kind": "connect-proxy", "Port": 21000, "Proxy": harness.Config{
		"DestinationServiceName": "orders", "Upstreams": []harness.Config{{"DestinationName": "billing", "LocalBindPort": 9191}},
	}})
	testutil.Eventually(t, func() error {
		proxies, _, err := from.Health().Connect("orders", "", true, nil)
		if err == nil && (len(proxies) != 1 || proxies[0].Service.Port != 21000) {
			return fmt.Errorf("Consul has the proxies %+v", proxies)
		}
		return err
	})

	must(t, mirror.cmd.Process.Kill())
	must(t, oldHosts[1].cmd.Process.Kill())
	move(oldHosts[1])
	standby.waitFor("Following Consul")
	testutil.Eventually(t, func() error {
		checks, _, err := from.Health().Node("host2", nil)
		if err == nil && checks.AggregatedStatus() != api.HealthCritical {
			return errors.New("Consul has yet to miss host2")
		}
		return err
	})
	waitBoth("host1-muster", "host2-muster")
	for _, name := range []string{"host1", "host2"} {
		testutil.Eventually(t, func() error {
			reply, err := oldServer.Lookup(name+".node.consul", dns.TypeA)
			if err == nil && len(reply.Answer) == 0 {
				return fmt.Errorf("%s is not in Consul's DNS", name)
			}
			return err
		})
	}

	// One host goes back, without leaving, and then moves again.
	host1.Kill()
	oldHosts[0].start()
	waitBoth("host1", "host2-muster")
	awaitRun(t, server, `host1 +\S+ +consul +alive`, "migrate", "-status")
	must(t, oldHosts[0].Client().Agent().Leave())
	move(oldHosts[0])
	waitBoth("host1-muster", "host2-muster")

	stopCallers()
	callers.Wait()
	for _, client := range clients {
		for side := range sides {
			testutil.Eventually(t, func() error {
				keys, _, err := client.KV().Keys(fmt.Sprintf("side%d/", side), "", nil)
				if want := written[side].Load(); err == nil && (want == 0 || int64(len(keys)) != want) {
					return fmt.Errorf("%d of the %d keys of side %d are there", len(keys), want, side)
				}
				return err
			})
		}
	}
	awaitRun(t, server, "Nothing blocks the finish", "migrate", "-status")
	require.Equal(t, 0, standby.stop())
	migrate(0, "The migration is finished", "-finish")
	waitBoth()
	inConsul, _, err := from.Catalog().Nodes(nil)
	must(t, err)
	for _, node := range inConsul {
		require.NotContains(t, node.Meta, "muster-mirror")
	}
	inMuster, _, err := to.Catalog().Nodes(nil)
	must(t, err)
	require.Len(t, inMuster, 3)
}

//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/consul/api"
)

const (
	planProxies = 200
	// The nth proxy has the nth sidecar port, and the nth pair of upstream ports.
	firstSidecarPort, firstUpstreamPort = 22000, 23000
	toShop, toSelf                      = 0, 1
	// probePause comes before each probe. Without it, probing takes the processors that spread the change.
	probePause = 100 * time.Millisecond
)

var colours = []string{"blue", "green"}

var _ = addSuite("plans", runPlans)

// runPlans shows how soon a change takes effect in real proxies.
//
// Each proxy is the sidecar of a service of its own, with the upstream "shop". That is split
// between "blue" and "green", which have a sidecar each. Each proxy is also an upstream of itself,
// so that an intention can be probed without another caller.
func runPlans() error {
	return withCluster(*muster, func(c *cluster) error {
		proxies, err := c.startPlanProxies()
		defer func() {
			for _, proxy := range proxies {
				proxy.kill()
			}
		}()
		if err != nil {
			return err
		}
		printHeader(fmt.Sprintf("Until a request through the last of %d proxies shows", planProxies), "Median", "Slowest", "CPU of the agent", "CPU of all proxies")
		shift := func(weight float32) func(int) (string, error) {
			return func(round int) (string, error) {
				to, from := colours[(round+1)%2], colours[round%2]
				return "200 " + to, c.splitShop(to, from, weight)
			}
		}
		return errors.Join(
			c.printSpread(proxies, "Nothing new, which is what probing costs", toShop, func(int) (string, error) { return "200 blue", nil }),
			c.printSpread(proxies, "A split to another service, with a handshake for each proxy", toShop, shift(100)),
			c.printSpread(proxies, "New weights of a split", toShop, shift(99.99)),
			c.printSpread(proxies, "A new intention, which closes or opens a connection in each", toSelf, func(round int) (string, error) {
				if round%2 == 0 {
					return "403", c.intendAll(api.IntentionActionDeny)
				}
				return "200", c.intendAll(api.IntentionActionAllow)
			}),
		)
	})
}

func (c *cluster) setEntry(e api.ConfigEntry) error {
	_, _, err := c.client.api.ConfigEntries().Set(e, nil)
	return err
}

func (c *cluster) splitShop(to, rest string, weight float32) error {
	splits := []api.ServiceSplit{{Weight: weight, Service: to}, {Weight: 100 - weight, Service: rest}}
	return c.setEntry(&api.ServiceSplitterConfigEntry{Kind: api.ServiceSplitter, Name: "shop", Splits: splits})
}

func (c *cluster) intendAll(action api.IntentionAction) error {
	return c.setEntry(&api.ServiceIntentionsConfigEntry{Kind: api.ServiceIntentions, Name: "*", Sources: []*api.SourceIntention{{Name: "*", Action: action}}})
}

// startPlanProxies returns the proxies that it started, even with an error.
func (c *cluster) startPlanProxies() (proxies []*daemon, _ error) {
	allHTTP := &api.ProxyConfigEntry{Kind: api.ProxyDefaults, Name: api.ProxyConfigGlobal, Config: map[string]any{"protocol": "http"}}
	if err := cmp.Or(c.setEntry(allHTTP), c.intendAll(api.IntentionActionAllow), c.splitShop("blue", "green", 100)); err != nil {
		return nil, err
	}
	progress("starting %d proxies", planProxies)
	names := append(make([]string, planProxies), colours...)
	for n, name := range names {
		name = cmp.Or(name, meshService(n))
		if err := c.registerPlanProxy(n, name); err != nil {
			return proxies, err
		}
		proxy := &daemon{argv: []string{c.binary, "connect", "proxy", "-http-addr", c.client.httpAddr(), "-proxy-id", name}, logPath: filepath.Join(c.dir, name+".log")}
		if err := proxy.start(); err != nil {
			return proxies, err
		}
		proxies = append(proxies, proxy)
	}
	return proxies, cmp.Or(c.awaitProbes(toShop, "200 blue"), c.awaitProbes(toSelf, "200"))
}

// registerPlanProxy also starts an application that answers with its name until the benchmark ends.
func (c *cluster) registerPlanProxy(n int, name string) error {
	application, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	go http.Serve(application, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, name) })) //nolint:errcheck // see above
	upstream := func(name string, offset int) api.Upstream {
		return api.Upstream{DestinationName: name, LocalBindAddress: c.client.host, LocalBindPort: firstUpstreamPort + offset}
	}
	return c.client.api.Agent().ServiceRegister(&api.AgentServiceRegistration{
		Kind: api.ServiceKindConnectProxy, ID: name, Name: name + "-sidecar-proxy", Address: c.client.host, Port: firstSidecarPort + n,
		Proxy: &api.AgentServiceConnectProxyConfig{
			DestinationServiceName: name, LocalServicePort: application.Addr().(*net.TCPAddr).Port,
			Upstreams: []api.Upstream{upstream("shop", 2*n+toShop), upstream(name, 2*n+toSelf)},
		},
	})
}

// printSpread times each change from before its write until every proxy has given the answer
// that change returns.
func (c *cluster) printSpread(proxies []*daemon, name string, upstream int, change func(round int) (string, error)) error {
	const changes = 10
	var times samples
	slowest := 0.0
	agentBefore, proxiesBefore := cpuOf(&c.client.daemon), cpuOf(proxies...)
	for round := range changes {
		time.Sleep(500 * time.Millisecond) // so that each change starts from rest
		began := time.Now()
		want, err := change(round)
		if err != nil {
			return err
		}
		if err := c.awaitProbes(upstream, want); err != nil {
			return err
		}
		took := time.Since(began).Seconds()
		times, slowest = append(times, sample{value: took}), max(slowest, took)
	}
	each := func(total time.Duration) string { return seconds.format(&sample{value: total.Seconds() / changes}) }
	printRow(name, seconds.format(times.median()), seconds.format(&sample{value: slowest}),
		each(cpuOf(&c.client.daemon)-agentBefore), each(cpuOf(proxies...)-proxiesBefore))
	return nil
}

func cpuOf(daemons ...*daemon) (total time.Duration) {
	for _, d := range daemons {
		used, _ := d.usage() // one that has died fails its probes
		total += used.cpu
	}
	return total
}

var probeClient = &http.Client{Timeout: time.Minute, Transport: &http.Transport{}}

// awaitProbes calls through every proxy until its status and body start with want.
func (c *cluster) awaitProbes(upstream int, want string) error {
	failures := make([]error, planProxies)
	var probing sync.WaitGroup
	for n := range planProxies {
		url := fmt.Sprintf("http://%s:%d", c.client.host, firstUpstreamPort+2*n+upstream)
		probing.Go(func() {
			failures[n] = await(fmt.Sprint("proxy ", n), func() error {
				time.Sleep(probePause)
				return probe(url, want)
			})
		})
	}
	probing.Wait()
	return cmp.Or(failures...)
}

func probe(url, want string) error {
	response, err := probeClient.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if got := fmt.Sprint(response.StatusCode, " ", string(body)); err == nil && !strings.HasPrefix(got, want) {
		return fmt.Errorf("it answers %q, and not %q", got, want)
	}
	return err
}

//go:build linux

package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/consul/api"
)

// meshFaults are those that lose no data and move no agent, so that nothing excuses a failed request.
const meshFaults = "kill,kill-all,freeze,rolling-restart,partition,one-way,partial,power-loss"

// The applications and their proxies run beside the tester, where no fault reaches them.
// Only their agents suffer.
const (
	testerAddress   = "10.0.0.254"
	applicationPort = 9000
)

// A destination has an instance on every agent.
type destination struct {
	name, protocol string
	firstPort      int // of its sidecars
}

// A caller has one instance, with each destination as an upstream.
type caller struct {
	name      string
	firstPort int // of its sidecar, whose upstreams have the next ones
	allowed   bool
}

var (
	destinations = []destination{{"store", "http", 21000}, {"ledger", "tcp", 21100}}
	callers      = []caller{{"shop", 22000, true}, {"outsider", 22100, false}}
)

func (c caller) upstreamPort(d destination) int {
	return c.firstPort + 1 + slices.Index(destinations, d)
}

// meshServices returns the services that a node has in the mesh. The callers are on the last client.
func (t *trial) meshServices(n *node) (services []map[string]any) {
	add := func(name string, sidecarPort int, upstreams []any) {
		services = append(services, map[string]any{
			"name": name, "address": testerAddress, "port": applicationPort,
			"connect": map[string]any{"sidecar_service": map[string]any{
				"address": testerAddress, "port": sidecarPort, "proxy": map[string]any{"upstreams": upstreams},
				"check": map[string]any{"name": "listening", "tcp": fmt.Sprint(testerAddress, ":", sidecarPort), "interval": "1s"},
			}},
		})
	}
	at := slices.Index(t.nodes, n)
	for _, d := range destinations {
		add(d.name, d.firstPort+at, nil)
	}
	if at < len(t.nodes)-1 {
		return services
	}
	for _, c := range callers {
		var upstreams []any
		for _, d := range destinations {
			upstreams = append(upstreams, map[string]any{"destination_name": d.name, "local_bind_port": c.upstreamPort(d)})
		}
		add(c.name, c.firstPort, upstreams)
	}
	return services
}

// startMesh returns once allowed requests get through. What it starts ends with the lab.
func (t *trial) startMesh() {
	go func() {
		t.fail(http.ListenAndServe(fmt.Sprint(":", applicationPort), http.HandlerFunc(t.serveApplication)))
	}()
	for _, entry := range meshEntries() {
		t.await("store the mesh's entries", func() error {
			return t.anyNode().ask(func(ctx context.Context, client *api.Client) error {
				_, _, err := client.ConfigEntries().Set(entry, writing(ctx))
				return err
			})
		})
	}
	for _, n := range t.nodes {
		for _, service := range t.meshServices(n) {
			t.must(t.startProxy(n, service["name"].(string)))
		}
	}
	t.await("carry mesh traffic", t.meshCurrent)
}

// meshEntries deny in so many words, since the default policy is to allow in a plain run.
func meshEntries() (entries []api.ConfigEntry) {
	for _, d := range destinations {
		allowed := &api.SourceIntention{Name: callers[0].name, Action: api.IntentionActionAllow}
		if d.protocol == "http" {
			allowed.Action, allowed.Permissions = "", []*api.IntentionPermission{
				{Action: api.IntentionActionDeny, HTTP: &api.IntentionHTTPPermission{PathPrefix: "/admin"}},
				{Action: api.IntentionActionAllow, HTTP: &api.IntentionHTTPPermission{PathPrefix: "/"}},
			}
		}
		entries = append(entries,
			&api.ServiceConfigEntry{Kind: api.ServiceDefaults, Name: d.name, Protocol: d.protocol},
			&api.ServiceIntentionsConfigEntry{Kind: api.ServiceIntentions, Name: d.name, Sources: []*api.SourceIntention{
				allowed, {Name: "*", Action: api.IntentionActionDeny},
			}})
	}
	return entries
}

func (t *trial) startProxy(n *node, service string) error {
	name := strings.Join([]string{n.Label, service, "proxy"}, "-")
	log, err := os.Create(filepath.Join(t.out, name+".log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(t.binary, "connect", "proxy", "-sidecar-for", service, "-log-level", "debug")
	cmd.Env = []string{"CONSUL_HTTP_ADDR=" + n.Addr().String() + ":8500", "CONSUL_HTTP_TOKEN=" + t.token()}
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() {
		_ = cmd.Wait() // its log says how it ended
		t.fail(fmt.Errorf("%s stopped by itself", name))
	}()
	return nil
}

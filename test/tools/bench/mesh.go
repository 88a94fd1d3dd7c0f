//go:build linux

package main

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"

	"github.com/hashicorp/consul/api"
)

// A mesh is one agent, an application, and the proxies that have been started in front of it.
type mesh struct {
	agent    *agent
	dir      string
	app      string
	daemons  []*daemon
	lastPort int
}

// meshHost is where all of a mesh listens.
var meshHost = host(7, 1)

func withMesh(work func(*mesh) error) (err error) {
	m := &mesh{agent: &agent{host: meshHost}, lastPort: 10_000}
	if m.dir, err = os.MkdirTemp(scratch, "mesh-"); err != nil {
		return err
	}
	defer func() {
		for _, d := range m.daemons {
			d.kill()
		}
	}()
	app, err := serveApp()
	if err != nil {
		return err
	}
	defer app.Close()
	m.app = app.Addr().String()

	_, err = m.start(*muster, "agent", "-server", "-bootstrap", "-data-dir", filepath.Join(m.dir, "agent"), "-bind", meshHost, "-client", meshHost,
		"-hcl", "connect { enabled = true }")
	if err != nil {
		return err
	}
	if m.agent.api, err = api.NewClient(&api.Config{Address: m.agent.httpAddr()}); err != nil {
		return err
	}
	err = await("the agent to sign", func() error {
		_, _, err := m.agent.api.Agent().ConnectCALeaf("web", nil)
		return err
	})
	if err != nil {
		return fmt.Errorf("%w\n%s", err, m.daemons[0].logTail())
	}
	return work(m)
}

func (m *mesh) start(argv ...string) (*daemon, error) {
	d := &daemon{argv: argv, logPath: filepath.Join(m.dir, fmt.Sprint(len(m.daemons), ".log"))}
	m.daemons = append(m.daemons, d)
	return d, d.start()
}

func (m *mesh) newPort() int {
	m.lastPort++
	return m.lastPort
}

func meshAddr(port int) string { return net.JoinHostPort(meshHost, strconv.Itoa(port)) }

// A sidecar is a running proxy. It offers its upstream at outbound.
type sidecar struct {
	*daemon
	outbound string
}

// startSidecar registers an instance of a service in front of the application, and runs its proxy.
func (m *mesh) startSidecar(binary, service, upstream string, flags ...string) (sidecar, error) {
	inbound, outbound := m.newPort(), m.newPort()
	id := fmt.Sprint(service, "-", inbound)
	app := netip.MustParseAddrPort(m.app)
	proxy := &api.AgentServiceConnectProxyConfig{
		DestinationServiceName: service, LocalServiceAddress: meshHost, LocalServicePort: int(app.Port()),
		Config: map[string]any{"bind_address": meshHost},
	}
	if upstream != "" {
		proxy.Upstreams = []api.Upstream{{DestinationName: upstream, LocalBindAddress: meshHost, LocalBindPort: outbound}}
	}
	err := m.agent.api.Agent().ServiceRegister(&api.AgentServiceRegistration{
		Kind: api.ServiceKindConnectProxy, ID: id, Name: service + "-proxy", Address: meshHost, Port: inbound, Proxy: proxy,
	})
	if err != nil {
		return sidecar{}, err
	}
	d, err := m.start(append([]string{binary, "connect", "proxy", "-http-addr", m.agent.httpAddr(), "-proxy-id", id}, flags...)...)
	return sidecar{d, meshAddr(outbound)}, err
}

func (m *mesh) write(entries ...api.ConfigEntry) error {
	for _, entry := range entries {
		if _, _, err := m.agent.api.ConfigEntries().Set(entry, nil); err != nil {
			return err
		}
	}
	return nil
}

func speaks(service, protocol string) api.ConfigEntry {
	return &api.ServiceConfigEntry{Kind: api.ServiceDefaults, Name: service, Protocol: protocol}
}

func intends(destination string, source api.SourceIntention) api.ConfigEntry {
	return &api.ServiceIntentionsConfigEntry{Kind: api.ServiceIntentions, Name: destination, Sources: []*api.SourceIntention{&source}}
}

package cli

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/hashicorp/consul/api"

	"muster/internal/mesh/plan"
)

var _ = register(command{
	name:     "connect",
	synopsis: "Run and inspect the service mesh",
}, command{
	name:     "connect proxy",
	synopsis: "Run a sidecar or a gateway of the service mesh",
	help: `Name a proxy that is registered on the agent with -sidecar-for, -proxy-id or
-gateway. Or describe one with -service, -upstream and -listen.

The proxy keeps its last plan while the agent is away. SIGTERM has it finish
what is open, and a second signal stops it at once.`,
	reach: toServers,
	setup: connectProxyCommand,
})

func connectProxyCommand(flags *flag.FlagSet) action {
	run := newProxyRun(flags, "")
	var definition plan.Definition
	flags.StringVar(&definition.Service, "service", "", "The `name` of the service that an unregistered proxy acts for, or of the gateway")
	flags.StringVar(&definition.Listen, "listen", "", "The `address` on which an unregistered proxy takes mesh traffic")
	flags.StringVar(&definition.LocalAddress, "service-addr", "", "The application's `address`, for -listen")
	flags.Func("upstream", "A service to offer on a local port, as `name:[host:]port`; may be repeated", func(value string) error {
		upstream, err := parseUpstream(value)
		definition.Upstreams = append(definition.Upstreams, upstream)
		return err
	})
	registers := flags.Bool("register", false, "Register the proxy of -listen with the agent for as long as it runs")
	suffix := flags.String("register-id", "", "A `suffix` for the ID of that registration")
	bootstrapFile := flags.String("bootstrap-file", "", "Start from a `file` that 'connect envoy -bootstrap' printed")

	return func(c *call) error {
		if *bootstrapFile != "" {
			if err := run.readBootstrap(c, *bootstrapFile); err != nil {
				return err
			}
			return run.serve(c)
		}
		if err := run.chooseRegistered(definition.Service); err != nil {
			return err
		}
		describes := definition.Listen != "" || definition.LocalAddress != "" || len(definition.Upstreams) > 0 || *registers
		if run.Request != (plan.Request{}) {
			if describes {
				return usageErrorf("-upstream, -listen, -service-addr and -register describe a proxy that is not registered, so they go with -service alone")
			}
			return run.serve(c)
		}
		if err := checkDefinition(definition, *registers); err != nil {
			return err
		}
		run.Request.Definition = &definition
		if *registers {
			registration, err := proxyRegistration(definition, *suffix)
			if err != nil {
				return err
			}
			run.registration, run.deregisters = registration, true
		}
		return run.serve(c)
	}
}

// chooseRegistered sets the request if the flags or the environment name a registered proxy.
func (r *proxyRun) chooseRegistered(service string) error {
	if r.proxyID == "" && r.sidecarFor == "" && r.gateway == "" && service == "" {
		r.proxyID, r.sidecarFor = os.Getenv("CONNECT_PROXY_ID"), os.Getenv("CONNECT_SIDECAR_FOR")
	}
	switch {
	case r.sidecarFor != "" && r.gateway != "":
		return usageErrorf("Give only one of -sidecar-for and -gateway")
	case r.proxyID != "":
		r.Request.ProxyID = r.proxyID
	case r.sidecarFor != "":
		r.Request.SidecarFor = r.sidecarFor
	case r.gateway != "":
		r.Request.Gateway, r.Request.Service = r.gateway, service
	}
	return nil
}

func checkDefinition(d plan.Definition, registers bool) error {
	switch {
	case d.Service == "":
		return usageErrorf("Name the proxy with -sidecar-for, -proxy-id, -gateway or -service")
	case (d.Listen == "") != (d.LocalAddress == ""):
		return usageErrorf("-listen and -service-addr go together")
	case d.Listen == "" && registers:
		return usageErrorf("-register needs -listen")
	case d.Listen == "" && len(d.Upstreams) == 0:
		return usageErrorf("-service needs -upstream or -listen")
	}
	return nil
}

// parseUpstream reads "db:8181", "db:127.0.0.2:8181" or "nearest.query:8181".
func parseUpstream(value string) (plan.Upstream, error) {
	name, address, _ := strings.Cut(value, ":")
	if !strings.Contains(address, ":") {
		address = ":" + address
	}
	host, port, err := splitAddress(address)
	if err != nil || name == "" {
		return plan.Upstream{}, errors.New("expected name:port or name:host:port")
	}
	upstream := plan.Upstream{
		Name:    strings.TrimSuffix(name, ".service"),
		Address: net.JoinHostPort(cmp.Or(host, "127.0.0.1"), strconv.Itoa(port)),
	}
	if query, isQuery := strings.CutSuffix(name, ".query"); isQuery {
		upstream.Name, upstream.Type = query, string(api.UpstreamDestTypePreparedQuery)
	}
	return upstream, nil
}

func splitAddress(address string) (host string, port int, err error) {
	host, digits, err := net.SplitHostPort(address)
	if err != nil {
		return "", 0, err
	}
	number, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || number == 0 {
		return "", 0, fmt.Errorf("address %s: the port must be a number from 1 to 65535", address)
	}
	return host, int(number), nil
}

func proxyRegistration(d plan.Definition, suffix string) (*api.AgentServiceRegistration, error) {
	host, port, err := splitAddress(d.Listen)
	if err != nil {
		return nil, usageErrorf("Invalid -listen: %w", err)
	}
	r := &api.AgentServiceRegistration{
		Kind:  api.ServiceKindConnectProxy,
		ID:    strings.TrimSuffix(d.Service+"-proxy-"+suffix, "-"),
		Name:  d.Service + "-proxy",
		Port:  port,
		Proxy: &api.AgentServiceConnectProxyConfig{DestinationServiceName: d.Service},
		Check: listeningCheck("Proxy listening", host, port),
	}
	if !isUnspecified(host) {
		r.Address = host
	}
	return r, nil
}

func isUnspecified(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }

// listeningCheck returns a check that something listens on the port. Its interval is short, since
// its first run may come before a gateway has its plan.
func listeningCheck(name, host string, port int) *api.AgentServiceCheck {
	if isUnspecified(host) {
		host = "127.0.0.1"
	}
	return &api.AgentServiceCheck{Name: name, TCP: net.JoinHostPort(host, strconv.Itoa(port)), Interval: "2s"}
}

package cli

import (
	"cmp"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/consul/api"
	"github.com/hashicorp/go-sockaddr/template"

	"muster/internal/mesh/plan"
)

// defaultGatewayPort is where a gateway that registers itself listens, unless -address says.
const defaultGatewayPort = 8443

// gatewayFlags describe a gateway for -register.
type gatewayFlags struct {
	service, address, wanAddress string
	bindAddresses                map[string]string
	deregisterAfter              time.Duration
}

// apply gives the run a gateway's registration, and the port that its check calls.
func (g *gatewayFlags) apply(run *proxyRun, registers bool) error {
	if run.gateway == "" || !registers && g.address == "" {
		return nil
	}
	local, err := gatewayAddress("-address", g.address)
	if err != nil {
		return err
	}
	check := listeningCheck(string(run.gateway)+" listening", local.Address, local.Port)
	// These two listen where their entries say, which leaves their own port to the check.
	if run.gateway == plan.IngressGateway || run.gateway == plan.APIGateway {
		run.ReadyAddresses = append(run.ReadyAddresses, check.TCP)
	}
	if !registers {
		return nil
	}
	r := &api.AgentServiceRegistration{
		Kind:  api.ServiceKind(run.gateway),
		Name:  cmp.Or(g.service, string(run.gateway)),
		Port:  local.Port,
		Proxy: &api.AgentServiceConnectProxyConfig{},
		Check: check,
	}
	r.ID = cmp.Or(run.proxyID, r.Name)
	if g.deregisterAfter > 0 {
		check.DeregisterCriticalServiceAfter = g.deregisterAfter.String()
	}
	run.registration, run.Request = r, plan.Request{ProxyID: r.ID}
	return g.addAddresses(r, local)
}

func (g *gatewayFlags) addAddresses(r *api.AgentServiceRegistration, local api.ServiceAddress) error {
	r.TaggedAddresses = map[string]api.ServiceAddress{}
	if !isUnspecified(local.Address) {
		r.Address, r.TaggedAddresses["lan"] = local.Address, local
	}
	if g.wanAddress != "" {
		wan, err := gatewayAddress("-wan-address", g.wanAddress)
		if err != nil {
			return err
		}
		r.TaggedAddresses["wan"] = wan
	}
	bound := map[string]api.ServiceAddress{}
	for name, address := range g.bindAddresses {
		var err error
		if bound[name], err = gatewayAddress("-bind-address", address); err != nil {
			return err
		}
	}
	switch {
	case len(bound) > 0:
		r.Proxy.Config = map[string]any{"envoy_gateway_no_default_bind": true, "envoy_gateway_bind_addresses": bound}
	case r.Address != "" && isOwnAddress(r.TaggedAddresses["wan"].Address):
		r.Proxy.Config = map[string]any{"envoy_gateway_no_default_bind": true, "envoy_gateway_bind_tagged_addresses": true}
	}
	return nil
}

// isOwnAddress tells an interface's address from one that a NAT or a load balancer has.
func isOwnAddress(host string) bool {
	ip := net.ParseIP(host)
	own, _ := net.InterfaceAddrs() // with none, the gateway listens on its local address alone
	return ip.IsLoopback() || slices.ContainsFunc(own, func(address net.Addr) bool {
		network, ok := address.(*net.IPNet)
		return ok && network.IP.Equal(ip)
	})
}

func gatewayAddress(flagName, value string) (api.ServiceAddress, error) {
	expanded, err := template.Parse(value)
	if err != nil {
		return api.ServiceAddress{}, usageErrorf("Invalid %s: %w", flagName, err)
	}
	if expanded == "" || net.ParseIP(expanded) != nil || !strings.Contains(expanded, ":") {
		return api.ServiceAddress{Address: expanded, Port: defaultGatewayPort}, nil
	}
	host, port, err := splitAddress(expanded)
	if err != nil {
		return api.ServiceAddress{}, usageErrorf("Invalid %s: %w", flagName, err)
	}
	return api.ServiceAddress{Address: host, Port: port}, nil
}

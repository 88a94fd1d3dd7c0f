package cli

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math"
	"net"
	"net/netip"
	"os/user"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/consul/api"

	"muster/internal/lib/loose"
	"muster/internal/mesh/redirect"
	"muster/internal/model"
)

var _ = register(command{
	name:     "connect redirect-traffic",
	synopsis: "Send a network namespace's TCP traffic through a transparent proxy",
	help: `It needs Linux, iptables and CAP_NET_ADMIN. All TCP that enters or leaves the
namespace is redirected, so on a whole machine exclude the ports of SSH and of the
agent. Running it again replaces its rules.`,
	reach: toServers,
	setup: connectRedirect,
})

func connectRedirect(flags *flag.FlagSet) action {
	var rules redirect.Rules
	proxyID := flags.String("proxy-id", "", "Take the ports from the registered proxy with this `ID`")
	node := flags.String("node-name", "", "Look for that proxy on this `node` of the catalog, and not on the agent")
	namespace := flags.String("netns", "", "The `path` of the network namespace; this process's if unset")
	flags.IntVar(&rules.InboundPort, "proxy-inbound-port", 0, "The proxy's `port` for mesh traffic")
	flags.IntVar(&rules.OutboundPort, "proxy-outbound-port", model.DefaultOutboundListenerPort, "The proxy's `port` for the application's traffic")
	flags.Func("proxy-uid", "The `user` that runs the proxy, and nothing else (required)", func(text string) (err error) {
		rules.ProxyUID, err = parseUID(text)
		return err
	})
	dnsIP := flags.String("consul-dns-ip", "", "Send DNS queries to this `address`")
	dnsPort := flags.Uint("consul-dns-port", 0, "Send DNS queries for that address, 127.0.0.1 if unset, to this `port`")
	flags.Func("exclude-inbound-port", "Leave alone what arrives at this `port`, or FIRST:LAST; repeatable", appending(&rules.ExcludeInbound, parsePorts))
	flags.Func("exclude-outbound-port", "Leave alone what goes to this `port`, or FIRST:LAST; repeatable", appending(&rules.ExcludeOutbound, parsePorts))
	flags.Func("exclude-outbound-cidr", "Leave alone what goes to this `network`; repeatable", appending(&rules.ExcludeNetworks, parseNetwork))
	flags.Func("exclude-uid", "Leave alone what this `user` sends; repeatable", appending(&rules.ExcludeUIDs, parseUID))
	return func(c *call) (err error) {
		switch {
		case !c.given("proxy-uid"):
			return usageErrorf("-proxy-uid is required")
		case *proxyID == "" && (*node != "" || !c.given("proxy-inbound-port")):
			return usageErrorf("Give -proxy-id, or else -proxy-inbound-port")
		case *proxyID != "" && (c.given("proxy-inbound-port") || c.given("proxy-outbound-port")):
			return usageErrorf("Give -proxy-id or the proxy's ports, not both")
		}
		if *dnsIP != "" || *dnsPort != 0 {
			ip, err := netip.ParseAddr(cmp.Or(*dnsIP, "127.0.0.1"))
			if err != nil || ip.Zone() != "" || *dnsPort > math.MaxUint16 {
				return usageErrorf("-consul-dns-ip must be an IP address, and -consul-dns-port a port")
			}
			rules.DNS = netip.AddrPortFrom(ip.Unmap(), uint16(*dnsPort))
		}
		if *proxyID != "" {
			if err := c.addProxyPorts(&rules, *node, *proxyID); err != nil {
				return fmt.Errorf("Error reading the proxy %q: %w", *proxyID, err)
			}
		}
		if min(rules.InboundPort, rules.OutboundPort) < 1 || max(rules.InboundPort, rules.OutboundPort) > math.MaxUint16 {
			return usageErrorf("The proxy's ports are %d and %d, and must be from 1 to 65535", rules.InboundPort, rules.OutboundPort)
		}
		if err := rules.Apply(*namespace); err != nil {
			return fmt.Errorf("Error setting up traffic redirection rules: %w", err)
		}
		c.sayf("Successfully applied traffic redirection rules")
		return nil
	}
}

func (c *call) addProxyPorts(rules *redirect.Rules, node, id string) error {
	service, err := c.mergedService(node, id)
	if err != nil {
		return err
	}
	if service.Kind != api.ServiceKindConnectProxy {
		return errors.New("its kind is not connect-proxy")
	}
	proxy := service.Proxy
	if proxy.Mode != api.ProxyModeTransparent {
		c.warnf("Warning: the proxy's mode is not transparent, so the application's connections will be refused until it is")
	}
	var config struct {
		BindPort                int
		EnvoyPrometheusBindAddr string
	}
	if _, err := loose.Decode(proxy.Config, &config); err != nil {
		return fmt.Errorf("its Config: %w", err)
	}
	rules.InboundPort = cmp.Or(config.BindPort, service.Port)
	if proxy.TransparentProxy != nil {
		rules.OutboundPort = cmp.Or(proxy.TransparentProxy.OutboundListenerPort, rules.OutboundPort)
	}
	for _, path := range proxy.Expose.Paths {
		rules.ExcludeInbound = append(rules.ExcludeInbound, redirect.Ports{First: uint16(path.ListenerPort), Last: uint16(path.ListenerPort)})
	}
	if config.EnvoyPrometheusBindAddr == "" {
		return nil
	}
	_, port, _ := net.SplitHostPort(config.EnvoyPrometheusBindAddr)
	if err := appending(&rules.ExcludeInbound, parsePorts)(port); err != nil {
		return fmt.Errorf("its envoy_prometheus_bind_addr: %w", err)
	}
	return nil
}

// mergedService returns a service with its central defaults, from the agent if node is empty.
func (c *call) mergedService(node, id string) (*api.AgentService, error) {
	if node == "" {
		service, _, err := c.client.Agent().Service(id, nil)
		return service, err
	}
	list, _, err := c.client.Catalog().NodeServiceList(node, &api.QueryOptions{MergeCentralConfig: true})
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(list.Services, func(s *api.AgentService) bool { return s.ID == id })
	if at < 0 {
		return nil, fmt.Errorf("the node %q has no such service", node)
	}
	return list.Services[at], nil
}

func appending[T any](list *[]T, parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		item, err := parse(text)
		*list = append(*list, item)
		return err
	}
}

func parsePorts(text string) (redirect.Ports, error) {
	firstText, lastText, _ := strings.Cut(text, ":")
	first, firstErr := strconv.ParseUint(firstText, 10, 16)
	last, lastErr := strconv.ParseUint(cmp.Or(lastText, firstText), 10, 16)
	if firstErr != nil || lastErr != nil || first > last {
		return redirect.Ports{}, errors.New("expected a port, or a range such as 8000:9000")
	}
	return redirect.Ports{First: uint16(first), Last: uint16(last)}, nil
}

func parseNetwork(text string) (netip.Prefix, error) {
	if ip, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(ip, ip.BitLen()), nil
	}
	return netip.ParsePrefix(text)
}

// parseUID reads a user's number or name.
func parseUID(text string) (uint32, error) {
	if account, err := user.Lookup(text); err == nil {
		text = account.Uid
	}
	uid, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return 0, errors.New("expected the number or name of a user")
	}
	return uint32(uid), nil
}

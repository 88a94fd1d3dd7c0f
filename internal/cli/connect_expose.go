package cli

import (
	"errors"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/hashicorp/consul/api"
)

var _ = register(command{
	name:     "connect expose",
	synopsis: "Make a service reachable through an ingress gateway",
	help: `It adds the service to the gateway's entry, and an intention that allows the
gateway to call it. An intention that is there already is left as it is.`,
	reach: toServers,
	setup: connectExpose,
})

func connectExpose(flags *flag.FlagSet) action {
	gateway := flags.String("ingress-gateway", "", "The gateway's service `name` (required)")
	service := flags.String("service", "", "The `name` of the service to expose (required)")
	port := flags.Int("port", 0, "The `port` of the gateway's listener (required)")
	protocol := flags.String("protocol", "tcp", "The service's `protocol`")
	hosts := listFlag(flags, "host", "A host `name` by which callers ask for the service")
	return func(c *call) error {
		if *gateway == "" || *service == "" || *port == 0 {
			return usageErrorf("-ingress-gateway, -service and -port are required")
		}
		from, to := withoutDefaultScope(*gateway), withoutDefaultScope(*service)
		listener := api.IngressListener{Port: *port, Protocol: strings.ToLower(*protocol), Services: []api.IngressService{{Name: to, Hosts: *hosts}}}
		if err := c.addToIngress(from, listener); err != nil {
			return fmt.Errorf("Error updating the config entry of %q: %w", from, err)
		}
		if err := c.allowUnlessDecided(from, to); err != nil {
			return fmt.Errorf("Error setting up the intention: %w", err)
		}
		return nil
	}
}

// withoutDefaultScope reads [[PARTITION/]NAMESPACE/]NAME.
func withoutDefaultScope(name string) string {
	return strings.TrimPrefix(strings.TrimPrefix(name, "default/"), "default/")
}

func (c *call) addToIngress(name string, wanted api.IngressListener) error {
	gateway := &api.IngressGatewayConfigEntry{Kind: api.IngressGateway, Name: name}
	stored, _, err := c.client.ConfigEntries().Get(api.IngressGateway, name, nil)
	if status, _ := errors.AsType[api.StatusError](err); err == nil {
		gateway = stored.(*api.IngressGatewayConfigEntry)
	} else if status.Code != http.StatusNotFound {
		return err
	}
	changed, err := addListener(gateway, wanted)
	if err != nil {
		return err
	}
	if !changed {
		c.sayf("Service %q already exposed through listener with port %d", wanted.Services[0].Name, wanted.Port)
		return nil
	}
	written, _, err := c.client.ConfigEntries().CAS(gateway, gateway.ModifyIndex, nil)
	if err != nil {
		return err
	}
	if !written {
		return errors.New("someone else changed it meanwhile: try again")
	}
	c.sayf("Successfully updated config entry for ingress service %q", name)
	return nil
}

// addListener merges a listener with one service into a gateway. A service that is there keeps
// its settings, and its hosts unless new ones are given.
func addListener(gateway *api.IngressGatewayConfigEntry, wanted api.IngressListener) (changed bool, _ error) {
	at := slices.IndexFunc(gateway.Listeners, func(l api.IngressListener) bool { return l.Port == wanted.Port })
	if at < 0 {
		gateway.Listeners = append(gateway.Listeners, wanted)
		return true, nil
	}
	listener, service := &gateway.Listeners[at], wanted.Services[0]
	if listener.Protocol != wanted.Protocol {
		return false, fmt.Errorf("its listener on port %d has the protocol %s, not %s", listener.Port, listener.Protocol, wanted.Protocol)
	}
	at = slices.IndexFunc(listener.Services, func(s api.IngressService) bool { return strings.EqualFold(s.Name, service.Name) })
	switch {
	case at < 0:
		listener.Services = append(listener.Services, service)
	case len(service.Hosts) == 0 || slices.Equal(listener.Services[at].Hosts, service.Hosts):
		return false, nil
	default:
		listener.Services[at].Hosts = service.Hosts
	}
	return true, nil
}

func (c *call) allowUnlessDecided(source, destination string) error {
	existing, _, err := c.client.Connect().IntentionGetExact(source, destination, nil)
	if err != nil {
		return err
	}
	if existing != nil {
		c.sayf("Intention already exists for %q -> %q", source, destination)
		if existing.Action == api.IntentionActionDeny {
			c.warnf("Warning: it denies the gateway; replace it with: muster intention create -replace -allow %s %s", source, destination)
		}
		return nil
	}
	allow := &api.Intention{SourceName: source, DestinationName: destination, SourceType: api.IntentionSourceConsul, Action: api.IntentionActionAllow}
	if _, err := c.client.Connect().IntentionUpsert(allow, nil); err != nil {
		return err
	}
	c.sayf("Successfully set up intention for %q -> %q", source, destination)
	return nil
}

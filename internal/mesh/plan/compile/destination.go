package compile

import (
	"crypto/sha256"
	"encoding/hex"
	"net/netip"
	"strings"

	"muster/internal/mesh/chain"
	"muster/internal/mesh/plan"
)

// A destination is a service that stands for addresses outside the mesh. A transparent proxy
// sends what is meant for them to a terminating gateway, which dials the address.

// destinationSubset tells the gateway which address is meant, as a label of the server name.
func destinationSubset(address string) string {
	sum := sha256.Sum256([]byte(strings.ToLower(address)))
	return "destination-" + hex.EncodeToString(sum[:8])
}

func (b *builder) interceptDestination(found *interception, u upstream, c *chain.Chain, target *chain.Target) {
	protocol, port := plan.Protocol(c.Protocol), target.Destination.Port
	gateways := b.addMeshEndpoints(target, onlyTier)
	for _, address := range target.Destination.Addresses {
		one := *target
		one.Subset = destinationSubset(address)
		key := u.key + "/" + address
		b.plan.Clusters[key] = u.cluster(target.Service, protocol, target.ConnectTimeout)
		b.plan.Clusters[key].Targets = []plan.Target{b.meshTarget(&one, gateways)}

		handler := b.handler(target.Service, protocol, routeTo(key))
		handler.Match.Port = port
		switch ip, err := netip.ParseAddr(address); {
		case err == nil:
			handler.Match.Destinations = []netip.Addr{ip.Unmap()}
			found.byAddress = append(found.byAddress, handler)
		case !protocol.IsHTTP():
			handler.Match.ServerNames = []string{strings.ToLower(address)}
			found.byServerName = append(found.byServerName, handler)
		default:
			host := plan.VirtualHost{Domains: []string{strings.ToLower(address)}, Routes: handler.Hosts[0].Routes}
			if found.byHost[port] == nil {
				handler.Service, handler.Hosts = "", nil
				found.byHost[port] = &handler
			}
			found.byHost[port].Hosts = append(found.byHost[port].Hosts, host)
		}
	}
}

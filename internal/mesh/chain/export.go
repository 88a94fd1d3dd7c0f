package chain

import "muster/internal/mesh/entry"

// ForPeers returns the targets that serve a peer's calls to an exported service, in the order of
// failover. A mesh gateway ends no TLS, so only resolvers apply. Targets elsewhere are left out,
// since a peering is with one datacenter.
func ForPeers(entries entry.Source, service, datacenter string) (targets []*Target) {
	c, err := Compile(entries, Request{Service: service, Datacenter: datacenter, Overrides: Overrides{Protocol: entry.TCP}})
	if err != nil {
		return nil // entries can be at odds while they are copied from the primary datacenter
	}
	resolver := c.Nodes[c.Start].Resolver
	for _, id := range append([]string{resolver.Target}, resolver.Failover...) {
		if target := c.Targets[id]; target.Datacenter == datacenter {
			targets = append(targets, target)
		}
	}
	return targets
}

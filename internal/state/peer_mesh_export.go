package state

import (
	"slices"

	"muster/internal/mesh/chain"
	"muster/internal/mesh/entry"
	"muster/internal/model"
)

// consumers holds the peers of each exported name, folded, and of the wildcard. It leaves out
// peerings that are not in force.
type consumers map[string][]string

func (s *Snapshot) consumers() (consumers, []Topic) {
	found, rules := consumers{}, s.exportRules()
	if len(rules) == 0 {
		return nil, []Topic{EntryTopic(exportsKey)}
	}
	for _, service := range rules {
		for _, consumer := range service.Consumers {
			if peering := s.Peering(consumer.Peer); isInForce(peering) {
				found[fold(service.Name)] = append(found[fold(service.Name)], peering.Name)
			}
		}
	}
	return found, []Topic{EntryTopic(exportsKey), PeeringsTopic()}
}

func (c consumers) of(service string) []string {
	return sortedOnce(slices.Concat(c[fold(service)], c[anyService]))
}

func sortedOnce(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}

// GatewayExports returns the exported services of the mesh by name, and the topics of that.
func (s *Snapshot) GatewayExports() (exports []model.GatewayExport, _ []Topic) {
	exported, topics := s.consumers()
	if len(exported) == 0 {
		return nil, topics
	}
	for _, ips := range s.AllVirtualIPs() {
		if peers := exported.of(ips.Service); len(peers) > 0 {
			exports = append(exports, model.GatewayExport{Service: ips.Service, Peers: peers})
		}
	}
	return exports, append(topics, MeshNamesTopic())
}

// MeshConsumers returns the peers whose calls a service may answer, and the topics of that. The
// call is to the service itself, or to an exported one that redirects or fails over to it.
func (s *Snapshot) MeshConsumers(service, datacenter string) (peers []string, _ []Topic) {
	exported, topics := s.consumers()
	if len(exported) == 0 {
		return nil, topics
	}
	entries := s.Entries()
	isService := func(target *chain.Target) bool { return fold(target.Service) == fold(service) }
	seen := map[string]bool{fold(service): true}
	for pending := []string{service}; len(pending) > 0; pending = pending[1:] {
		name := pending[0]
		if to := exported.of(name); len(to) > 0 && slices.ContainsFunc(chain.ForPeers(entries, name, datacenter), isService) {
			peers = append(peers, to...)
		}
		for _, resolver := range entries.Referrers(entry.ServiceKey(name), entry.KindServiceResolver) {
			if from := resolver.Key().Name; !seen[fold(from)] {
				seen[fold(from)] = true
				pending = append(pending, from)
			}
		}
	}
	return sortedOnce(peers), append(topics, entries.Topics()...)
}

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
	entries := s.Entries()
	has := func(kind entry.Kind, name string) bool {
		return entries.Record(entry.Key{Kind: kind, Name: name}) != nil
	}
	for _, ips := range s.AllVirtualIPs() {
		if peers := exported.of(ips.Service); len(peers) > 0 {
			routed := has(entry.KindServiceRouter, ips.Service) || has(entry.KindServiceSplitter, ips.Service)
			exports = append(exports, model.GatewayExport{Service: ips.Service, Peers: peers, Routed: routed})
		}
	}
	return exports, slices.Concat(topics, entries.Topics(), []Topic{MeshNamesTopic()})
}

// ExportsAnsweredBy returns the exports whose calls a service may answer, and the topics of that:
// its own, and those that redirect or fail over to it.
func (s *Snapshot) ExportsAnsweredBy(service, datacenter string) (exports []model.GatewayExport, _ []Topic) {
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
			exports = append(exports, model.GatewayExport{Service: name, Peers: to})
		}
		for _, resolver := range entries.Referrers(entry.ServiceKey(name), entry.KindServiceResolver) {
			if from := resolver.Key().Name; !seen[fold(from)] {
				seen[fold(from)] = true
				pending = append(pending, from)
			}
		}
	}
	return exports, append(topics, entries.Topics()...)
}

package state

import (
	"maps"
	"slices"

	"muster/internal/mesh/entry"
	"muster/internal/model"
)

var exportsKey = entry.Key{Kind: entry.KindExportedServices, Name: entry.DefaultName}

// anyService is the name under which exported-services offers every service.
const anyService = "*"

func (s *Snapshot) exportRules() []entry.ExportedService {
	if exports := entry.Get[*entry.ExportedServices](s.Entries(), entry.DefaultName); exports != nil {
		return exports.Services
	}
	return nil
}

// ExportTopics returns the topics of Exports and ExportedTo.
func (s *Snapshot) ExportTopics() []Topic {
	if slices.ContainsFunc(s.exportRules(), func(rule entry.ExportedService) bool { return rule.Name == anyService }) {
		return []Topic{EntryTopic(exportsKey), ServiceNamesTopic(), MeshNamesTopic()}
	}
	return []Topic{EntryTopic(exportsKey)}
}

// Exports returns the peers that each service is offered to, with all names in lower case and
// the peers in order. Neither a named service nor a peer need exist.
func (s *Snapshot) Exports() map[string][]string {
	return s.exportsFor(func(string) bool { return true })
}

// ExportedTo returns the services that are offered to a peer, in lower case and in order.
func (s *Snapshot) ExportedTo(peer string) []string {
	peer = fold(peer)
	return slices.Sorted(maps.Keys(s.exportsFor(func(consumer string) bool { return consumer == peer })))
}

func (s *Snapshot) exportsFor(wanted func(peer string) bool) map[string][]string {
	exports := map[string][]string{}
	for _, rule := range s.exportRules() {
		for _, consumer := range rule.Consumers {
			if peer := fold(consumer.Peer); wanted(peer) {
				exports[fold(rule.Name)] = append(exports[fold(rule.Name)], peer)
			}
		}
	}
	if peers := exports[anyService]; peers != nil {
		for _, name := range s.plainServiceNames() {
			exports[name] = append(exports[name], peers...)
		}
		delete(exports, anyService)
	}
	for name, peers := range exports {
		slices.Sort(peers)
		exports[name] = slices.Compact(peers)
	}
	return exports
}

// plainServiceNames returns what a wildcard exports: all but the servers, proxies and gateways.
func (s *Snapshot) plainServiceNames() (names []string) {
	for name := range s.ServiceNames() {
		name = fold(name)
		for instance := range byServiceName.members(s, name) {
			if instance.Service.Kind == "" && name != model.ServerServiceName {
				names = append(names, name)
				break
			}
		}
	}
	for _, virtual := range s.AllVirtualIPs() { // such as those behind a terminating gateway
		if name := fold(virtual.Service); name != model.ServerServiceName {
			names = append(names, name)
		}
	}
	return names
}

package state

import (
	"maps"
	"slices"

	"muster/internal/mesh/entry"
	"muster/internal/model"
)

// A service needs a virtual IP while it has a proxy or native instance, while an entry shapes
// its discovery chain, or while a terminating or ingress gateway serves it.

func (s *Snapshot) needsVirtualIP(name string) bool {
	return byMeshName.has(s, fold(name)) ||
		slices.ContainsFunc(entry.ChainKinds, func(kind entry.Kind) bool { return ConfigEntries.Get(s, entry.Key{Kind: kind, Name: name}.ID()) != nil }) ||
		s.gatewayNames(entry.KindTerminatingGateway, name) || s.gatewayNames(entry.KindIngressGateway, name) ||
		s.terminatesAll() && s.hasPlainInstance(name)
}

func (s *Snapshot) gatewayNames(kind entry.Kind, service string) bool {
	return entryReferences.len(s) > 0 && entryReferences.holds(s, referrersPrefix(entry.ServiceKey(service), kind))
}

// terminatesAll reports whether some terminating gateway has the service *.
func (s *Snapshot) terminatesAll() bool {
	return s.gatewayNames(entry.KindTerminatingGateway, entry.Wildcard)
}

// moveVirtualIPs follows a change to an entry. Either record may be nil.
func (tx *Mutation) moveVirtualIPs(old, stored *entry.Record) {
	named := map[string]bool{}
	for _, name := range tx.servicesOf(stored.Entry()) {
		named[name] = true
		tx.claimVirtualIP(name)
	}
	for _, name := range tx.servicesOf(old.Entry()) {
		if !named[name] {
			tx.releaseVirtualIP(name)
		}
	}
}

// servicesOf returns the services to which an entry, which may be nil, gives a virtual IP.
func (s *Snapshot) servicesOf(e entry.Entry) []string {
	if e == nil {
		return nil
	}
	head := e.Head()
	switch {
	case head.Kind.ShapesChain():
		return []string{head.Name}
	case head.Kind != entry.KindTerminatingGateway && head.Kind != entry.KindIngressGateway:
		return nil
	}
	names := referencedServices(e)
	if head.Kind == entry.KindTerminatingGateway && slices.Contains(names, entry.Wildcard) {
		all := slices.Sorted(maps.Keys(s.ServiceNames()))
		names = append(names, slices.DeleteFunc(all, func(name string) bool { return !s.hasPlainInstance(name) })...)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == entry.Wildcard })
}

// tagVirtualIP gives a proxy or native instance the address of the service that it stands
// for. A plain instance only makes sure that there is one, if a gateway serves it.
func (tx *Mutation) tagVirtualIP(service *model.Service) {
	if x, _ := tx.meshGroup(service); x != byMeshName {
		if service.Kind == "" && service.Name != model.ServerServiceName && tx.terminatesAll() {
			tx.claimVirtualIP(service.Name)
		}
		return
	}
	tagged := make(map[string]model.ServiceAddress, len(service.TaggedAddresses)+1)
	maps.Copy(tagged, service.TaggedAddresses)
	tagged[model.VirtualAddressTag] = model.ServiceAddress{Address: tx.claimVirtualIP(service.MeshName()), Port: service.DefaultPort()}
	service.TaggedAddresses = tagged
}

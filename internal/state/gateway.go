package state

import (
	"cmp"
	"slices"

	"muster/internal/mesh/entry"
	"muster/internal/model"
)

// Which gateways serve a service is not stored. It follows from the gateways' entries, which
// are indexed by the services that they name.

// MeshNamesTopic is the topic of which services are in the mesh, and of all virtual IPs.
func MeshNamesTopic() Topic { return Topic{"mesh.names", ""} }

// A gatewayReader remembers the topics of what it looks up.
type gatewayReader struct {
	*EntryReader
	others []Topic
}

func (s *Snapshot) gatewayReader() *gatewayReader { return &gatewayReader{EntryReader: s.Entries()} }

func (r *gatewayReader) allTopics() []Topic { return append(r.Topics(), r.others...) }

// hasPlainInstance reports whether a name is that of an application, and not of proxies,
// gateways or the servers.
func (s *Snapshot) hasPlainInstance(name string) bool {
	for instance := range byServiceName.members(s, fold(name)) {
		if instance.Service.Kind == "" {
			return fold(name) != model.ServerServiceName
		}
	}
	return false
}

// isOutsideMesh reports whether a terminating gateway's * stands for a service.
func (s *Snapshot) isOutsideMesh(name string) bool {
	if byMeshName.has(s, fold(name)) {
		return false
	}
	defaults := entry.Get[*entry.ServiceDefaults](storedEntries{s}, name)
	return defaults != nil && defaults.Destination != nil || s.hasPlainInstance(name)
}

// terminating returns the entries of the terminating gateways that serve a service.
func (r *gatewayReader) terminating(name string) []*entry.Record {
	gateways := r.Referrers(entry.ServiceKey(name), entry.KindTerminatingGateway)
	if wild := r.Referrers(entry.ServiceKey(entry.Wildcard), entry.KindTerminatingGateway); len(wild) > 0 {
		r.others = append(r.others, ServiceTopic(name), byMeshName.topic(fold(name)),
			EntryTopic(entry.Key{Kind: entry.KindServiceDefaults, Name: name}))
		if r.state.isOutsideMesh(name) {
			gateways = append(gateways, wild...)
		}
	}
	return gateways
}

// ingress returns the entries of the ingress gateways that serve a service.
func (r *gatewayReader) ingress(name string) []*entry.Record {
	gateways := r.Referrers(entry.ServiceKey(name), entry.KindIngressGateway)
	wild := r.Referrers(entry.ServiceKey(entry.Wildcard), entry.KindIngressGateway)
	if len(wild) == 0 {
		return gateways
	}
	r.others = append(r.others, byMeshName.topic(fold(name)))
	if !byMeshName.has(r.state, fold(name)) {
		return gateways
	}
	protocol := entry.Protocol(r, name)
	covers := func(l entry.IngressListener) bool {
		return l.Protocol == protocol && slices.ContainsFunc(l.Services, func(s entry.IngressService) bool { return s.Name == entry.Wildcard })
	}
	for _, record := range wild {
		if slices.ContainsFunc(record.Entry().(*entry.IngressGateway).Listeners, covers) {
			gateways = append(gateways, record)
		}
	}
	return gateways
}

// gatewayTopics returns the topic of each gateway's instances.
func gatewayTopics(gateways []*entry.Record, topicOf func(name string) Topic) (topics []Topic) {
	for _, record := range gateways {
		topics = append(topics, topicOf(record.Key().Name))
	}
	return topics
}

// withGateways adds the gateways' instances to a list, without their checks, and sorts it.
func (s *Snapshot) withGateways(instances []model.Instance, gateways []*entry.Record) []model.Instance {
	if len(gateways) == 0 {
		return instances
	}
	added := map[*entry.Record]bool{}
	for _, record := range gateways {
		if added[record] {
			continue
		}
		added[record] = true
		for instance := range byServiceName.members(s, fold(record.Key().Name)) {
			if instance.Service.Kind == string(record.Key().Kind) {
				instances = append(instances, instance)
			}
		}
	}
	slices.SortFunc(instances, model.CompareInstances)
	return instances
}

// IngressInstanceTopics returns the topics of IngressInstances.
func (s *Snapshot) IngressInstanceTopics(name string) []Topic {
	r := s.gatewayReader()
	gateways := r.ingress(name)
	return append(r.allTopics(), gatewayTopics(gateways, ServiceHealthTopic)...)
}

// IngressInstances returns the ingress gateways that serve a service, with their checks.
func (s *Snapshot) IngressInstances(name string) []model.Instance {
	return s.withChecks(slices.Values(s.withGateways(nil, s.gatewayReader().ingress(name))))
}

// GatewayServices returns what a gateway serves, by service and port, and the topics of that.
func (s *Snapshot) GatewayServices(gateway string) ([]model.GatewayService, []Topic) {
	r := s.gatewayReader()
	var served []model.GatewayService
	if e := entry.Get[*entry.TerminatingGateway](r, gateway); e != nil {
		served = append(served, r.terminatingServices(e)...)
	}
	if e := entry.Get[*entry.IngressGateway](r, gateway); e != nil {
		served = append(served, r.ingressServices(e)...)
	}
	if e := entry.Get[*entry.APIGateway](r, gateway); e != nil {
		served = append(served, r.routedServices(e)...)
	}
	slices.SortStableFunc(served, func(a, b model.GatewayService) int {
		return cmp.Or(cmp.Compare(fold(a.Service.Name), fold(b.Service.Name)), cmp.Compare(a.Port, b.Port))
	})
	return served, r.allTopics()
}

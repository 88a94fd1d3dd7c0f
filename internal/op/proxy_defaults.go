package op

import (
	"slices"

	"muster/internal/acl"
	"muster/internal/mesh/entry"
	"muster/internal/model"
	"muster/internal/state"
)

// Defaults are the entries that entry.MergeProxy needs for one service, those that exist.
type Defaults []*entry.Record

// Entry implements entry.Source.
func (d Defaults) Entry(key entry.Key) entry.Entry {
	for _, record := range d {
		if record.ID == key.ID() {
			return record.Entry()
		}
	}
	return nil
}

// ProxyDefaults reads the defaults of the named service's proxies, or of the named gateway.
var ProxyDefaults = read(Read[string, Defaults]{
	Name:   "Config.ProxyDefaults",
	Allow:  func(rights *acl.Rights, name string) error { return rights.Require(acl.Service, name, acl.Read) },
	Topics: func(s *state.Snapshot, name string) []state.Topic { return lookUpDefaults(s.Entries(), name).Topics() },
	RunAs: func(s *state.Snapshot, rights *acl.Rights, name string) (Defaults, bool, error) {
		if err := allowReadOfStored(rights, s, name, entry.KindServiceDefaults); err != nil {
			return nil, false, err
		}
		return lookUpDefaults(s.Entries(), name).Records(), false, nil
	},
})

func lookUpDefaults(entries *state.EntryReader, name string) *state.EntryReader {
	entries.Record(entry.Key{Kind: entry.KindProxyDefaults, Name: entry.Global})
	entries.Record(entry.Key{Kind: entry.KindServiceDefaults, Name: name})
	return entries
}

// Merged has, for each read of instances, the same with the proxies' defaults merged in.
var Merged = map[*Read[string, []model.Instance]]*Read[string, []model.Instance]{
	ServiceHealth:    mergedInstances(ServiceHealth),
	ServiceInstances: mergedInstances(ServiceInstances),
	ConnectHealth:    mergedInstances(ConnectHealth),
	ConnectInstances: mergedInstances(ConnectInstances),
	IngressHealth:    mergedInstances(IngressHealth),
}

func mergedInstances(plain *Read[string, []model.Instance]) *Read[string, []model.Instance] {
	return mergedRead(plain, func(instances []model.Instance, merge func(*model.Service) *model.Service) []model.Instance {
		for i := range instances {
			instances[i].Service = merge(instances[i].Service)
		}
		return slices.DeleteFunc(instances, func(i model.Instance) bool { return i.Service == nil })
	})
}

// The reads of a node, with the proxies' defaults merged in.
var (
	MergedNodeServices = mergedRead(NodeServices, mapNodeServices)
	MergedNodeDetail   = mergedRead(NodeDetail, mapNodeServices)
)

func mapNodeServices(detail model.NodeDetail, merge func(*model.Service) *model.Service) model.NodeDetail {
	for i, service := range detail.Services {
		detail.Services[i] = merge(service)
	}
	detail.Services = slices.DeleteFunc(detail.Services, func(s *model.Service) bool { return s == nil })
	return detail
}

// mergedRead declares the merged form of a read. mapServices replaces each service of a reply
// with what merge makes of it, and drops it if that is nil.
func mergedRead[Q, R any](plain *Read[Q, R], mapServices func(reply R, merge func(*model.Service) *model.Service) R) *Read[Q, R] {
	return read(Read[Q, R]{
		Name: plain.Name + ".Merged",
		Topics: func(s *state.Snapshot, q Q) []state.Topic {
			entries := s.Entries()
			if answer, err := plain.Untyped.Answer(s, acl.Unrestricted, q, 0); err == nil {
				mapServices(answer.Reply.(R), func(service *model.Service) *model.Service {
					if service.Kind != "" {
						lookUpDefaults(entries, service.MeshIdentity())
					}
					return service
				})
			}
			return append(entries.Topics(), plain.Untyped.TopicsOf(s, q)...)
		},
		RunAs: func(s *state.Snapshot, rights *acl.Rights, q Q) (reply R, hidden bool, _ error) {
			answer, err := plain.Untyped.Answer(s, rights, q, 0)
			if err != nil {
				return reply, false, err
			}
			entries := s.Entries()
			reply = mapServices(answer.Reply.(R), func(service *model.Service) *model.Service {
				identity := service.MeshIdentity() // whose service-defaults would show
				if !rights.Allows(acl.Service, identity, acl.Read) || service.Kind != "" && allowReadOfStored(rights, s, identity, entry.KindServiceDefaults) != nil {
					hidden = true
					return nil
				}
				return entry.MergeProxy(entries, service)
			})
			return reply, hidden || answer.Filtered, nil
		},
		IgnoresCacheControl: plain.IgnoresCacheControl,
	})
}

package op

import (
	"maps"

	"muster/internal/acl"
	"muster/internal/filter"
	"muster/internal/model"
	"muster/internal/state"
)

// ListNodes reads every node.
var ListNodes = read(Read[None, []*model.Node]{
	Name:   "Catalog.Nodes",
	Topic:  func(None) state.Topic { return state.NodesTopic() },
	Run:    func(s *state.Snapshot, _ None) ([]*model.Node, error) { return s.Nodes(), nil },
	Filter: visibleNodes,
})

// ListServices reads each service's name with the tags of all its instances.
var ListServices = read(Read[None, map[string][]string]{
	Name:  "Catalog.Services",
	Topic: func(None) state.Topic { return state.ServiceNamesTopic() },
	Run:   func(s *state.Snapshot, _ None) (map[string][]string, error) { return s.ServiceNames(), nil },
	Filter: func(rights *acl.Rights, all map[string][]string) (map[string][]string, bool) {
		kept := maps.Clone(all)
		maps.DeleteFunc(kept, func(name string, _ []string) bool { return !rights.Allows(acl.Service, name, acl.Read) })
		return kept, len(kept) < len(all)
	},
})

// ServiceSearch selects instances.
type ServiceSearch struct {
	NodeMeta   map[string]string
	Filter     string // on a model.ServiceRow
	Datacenter string // what the filter sees in that field
}

// FindServices is ListServices for the instances that match. As in Consul it needs no
// right to their nodes, so the server applies the filter and the nodes stay there.
var FindServices = read(Read[ServiceSearch, map[string][]string]{
	Name:  "Catalog.FindServices",
	Topic: func(ServiceSearch) state.Topic { return state.AllInstancesTopic() },
	RunAs: findServices,
})

func findServices(s *state.Snapshot, rights *acl.Rights, q ServiceSearch) (_ map[string][]string, hidden bool, _ error) {
	var rows []model.ServiceRow
	for instance := range s.AllInstances() {
		if !rights.Allows(acl.Service, instance.Service.Name, acl.Read) {
			hidden = true // whatever its node's meta, which the caller must not learn
		} else if instance.Node.HasMeta(q.NodeMeta) {
			rows = append(rows, model.NewServiceRow(q.Datacenter, instance))
		}
	}
	if len(rows) == 0 { // a caller with no rights does not get to run the parser
		return map[string][]string{}, hidden, nil
	}
	f, err := filter.Parse[model.ServiceRow](q.Filter)
	if err != nil {
		return nil, false, err
	}
	rows, err = f.Keep(rows)
	return model.TagsByService(rows), hidden, err
}

// ListInstances reads the instances of every service, without their checks, on
// the nodes that have the given meta. Release 0.1 has it in place of FindServices.
var ListInstances = read(Read[map[string]string, []model.Instance]{
	Name:  "Catalog.Instances",
	Topic: func(map[string]string) state.Topic { return state.AllInstancesTopic() },
	Run: func(s *state.Snapshot, nodeMeta map[string]string) (list []model.Instance, _ error) {
		for instance := range s.AllInstances() {
			if instance.Node.HasMeta(nodeMeta) {
				list = append(list, instance)
			}
		}
		return list, nil
	},
	Filter: visibleInstances,
})

// ServiceInstances reads the instances of the named service, without their checks.
var ServiceInstances = read(Read[string, []model.Instance]{
	Name:                "Catalog.Service",
	Topic:               state.ServiceTopic,
	Run:                 func(s *state.Snapshot, name string) ([]model.Instance, error) { return s.BareInstances(name), nil },
	Filter:              visibleInstances,
	IgnoresCacheControl: true,
})

// NodeServices reads the named node and its services, without checks.
var NodeServices = read(Read[string, model.NodeDetail]{
	Name:  "Catalog.NodeServices",
	Topic: state.NodeServicesTopic,
	Run: func(s *state.Snapshot, name string) (model.NodeDetail, error) {
		node := s.NodeByName(name)
		if node == nil {
			return model.NodeDetail{}, nil
		}
		return model.NodeDetail{Node: node, Services: s.Services(node.Key())}, nil
	},
	Filter: visibleDetail,
})

// NodeRef names a node by ID, or else by name.
type NodeRef struct{ ID, Name string }

// NodeDetail reads a node with its services and checks.
var NodeDetail = read(Read[NodeRef, model.NodeDetail]{
	Name: "Catalog.NodeDetail",
	Topic: func(ref NodeRef) state.Topic {
		if ref.ID != "" {
			return state.NodeDetailTopic(ref.ID)
		}
		return state.NamedNodeDetailTopic(ref.Name)
	},
	Run: func(s *state.Snapshot, ref NodeRef) (model.NodeDetail, error) {
		if ref.ID != "" {
			return s.NodeDetail(ref.ID), nil
		}
		return s.NamedNodeDetail(ref.Name), nil
	},
	Filter: visibleDetail,
})

// AddressLookup reads what is at an IP address.
var AddressLookup = read(Read[string, model.AddressHolders]{
	Name:  "Catalog.Address",
	Topic: state.AddressTopic,
	Run:   func(s *state.Snapshot, ip string) (model.AddressHolders, error) { return s.AddressHolders(ip), nil },
	Filter: func(rights *acl.Rights, all model.AddressHolders) (model.AddressHolders, bool) {
		nodes, hidNodes := visibleNodes(rights, all.Nodes)
		instances, hidInstances := visibleInstances(rights, all.Instances)
		return model.AddressHolders{Nodes: nodes, Instances: instances}, hidNodes || hidInstances
	},
})

func visibleNodes(rights *acl.Rights, nodes []*model.Node) ([]*model.Node, bool) {
	return visible(nodes, func(node *model.Node) bool { return rights.Allows(acl.Node, node.Name, acl.Read) })
}

func visibleInstances(rights *acl.Rights, instances []model.Instance) ([]model.Instance, bool) {
	return visible(instances, func(i model.Instance) bool { return mayReadInstance(rights, i) })
}

func mayReadInstance(rights *acl.Rights, i model.Instance) bool {
	return rights.Allows(acl.Node, i.Node.Name, acl.Read) && rights.Allows(acl.Service, i.Service.Name, acl.Read)
}

func visibleDetail(rights *acl.Rights, all model.NodeDetail) (model.NodeDetail, bool) {
	if all.Node == nil || !rights.Allows(acl.Node, all.Node.Name, acl.Read) {
		return model.NodeDetail{}, all.Node != nil
	}
	hidden := map[string]bool{}
	services, hid := visible(all.Services, func(service *model.Service) bool {
		hidden[service.ID] = !rights.Allows(acl.Service, service.Name, acl.Read)
		return !hidden[service.ID]
	})
	checks, _ := visible(all.Checks, func(check *model.Check) bool { return !hidden[check.ServiceID] })
	return model.NodeDetail{Node: all.Node, Services: services, Checks: checks}, hid
}

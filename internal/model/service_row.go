package model

import "slices"

// ServiceRow is a node and a service in one object, as the catalog's API shows them.
// Its field names are the selectors of ?filter.
type ServiceRow struct {
	ID                       string
	Node                     string
	Address                  string
	Datacenter               string
	TaggedAddresses          map[string]string
	NodeMeta                 map[string]string
	ServiceKind              string
	ServiceID                string
	ServiceName              string
	ServiceTags              []string
	ServiceAddress           string
	ServiceTaggedAddresses   map[string]ServiceAddress `json:",omitempty"`
	ServiceWeights           Weights
	ServiceMeta              map[string]string
	ServicePort              int
	ServicePorts             []ServicePort `json:",omitempty"`
	ServiceSocketPath        string
	ServiceEnableTagOverride bool
	ServiceProxy             *ProxyConfig
	ServiceConnect           *ConnectConfig
	ServiceLocality          Locality `json:",omitzero"`
	CreateIndex              uint64
	ModifyIndex              uint64
}

// NewServiceRow flattens an instance of a datacenter.
func NewServiceRow(datacenter string, instance Instance) ServiceRow {
	n, s := instance.Node, instance.Service
	row := ServiceRow{
		ID: n.ID, Node: n.Name, Address: n.Address, Datacenter: datacenter,
		TaggedAddresses: n.TaggedAddresses, NodeMeta: n.Meta,
		ServiceKind: s.Kind, ServiceID: s.ID, ServiceName: s.Name, ServiceTags: s.Tags,
		ServiceAddress: s.Address, ServiceTaggedAddresses: s.TaggedAddresses, ServiceWeights: s.Weights,
		ServiceMeta: s.Meta, ServicePort: s.DefaultPort(), ServicePorts: s.Ports, ServiceSocketPath: s.SocketPath,
		ServiceEnableTagOverride: s.EnableTagOverride, CreateIndex: s.CreateIndex, ModifyIndex: s.ModifyIndex,
	}
	row.ServiceProxy, row.ServiceConnect = s.ProxyConfig(), s.ConnectConfig()
	if s.Locality != nil {
		row.ServiceLocality = *s.Locality
	}
	// Consul never gives null for these here.
	if s.Tags == nil {
		row.ServiceTags = []string{}
	}
	if s.Meta == nil {
		row.ServiceMeta = map[string]string{}
	}
	return row
}

// TagsByService returns each service's name with the sorted tags of all its rows.
func TagsByService(rows []ServiceRow) map[string][]string {
	names := map[string][]string{}
	for _, row := range rows {
		names[row.ServiceName] = append(names[row.ServiceName], row.ServiceTags...)
	}
	for name, tags := range names {
		slices.Sort(tags)
		names[name] = append([]string{}, slices.Compact(tags)...)
	}
	return names
}

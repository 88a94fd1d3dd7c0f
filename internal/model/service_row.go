package model

import (
	"encoding/json"
	"slices"
)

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
	ServiceProxy             map[string]any
	ServiceConnect           map[string]any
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
	row.ServiceProxy, row.ServiceConnect = s.MeshObjects()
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

// MeshObjects returns the service's Proxy and Connect as they were written, and never nil.
func (s *Service) MeshObjects() (proxy, connect map[string]any) {
	if s.Mesh == nil {
		return map[string]any{}, map[string]any{}
	}
	return storedObject(s.Mesh.Proxy), storedObject(s.Mesh.Connect)
}

func storedObject(text string) map[string]any {
	object := map[string]any{}
	if text != "" {
		_ = json.Unmarshal([]byte(text), &object) // it was stored from JSON
	}
	return object
}

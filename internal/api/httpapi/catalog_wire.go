package httpapi

import (
	"cmp"
	"strings"

	"muster/internal/model"
)

// The Go names of these fields are the selectors of ?filter.

type catalogNode struct {
	ID              string
	Node            string
	Address         string
	Datacenter      string
	TaggedAddresses map[string]string
	Meta            map[string]string
	Locality        model.Locality `json:",omitzero"`
	CreateIndex     uint64
	ModifyIndex     uint64
}

func wireNode(datacenter string, n *model.Node) catalogNode {
	return catalogNode{
		ID: n.ID, Node: n.Name, Address: n.Address, Datacenter: datacenter,
		TaggedAddresses: n.TaggedAddresses, Meta: n.Meta, Locality: orZero(n.Locality),
		CreateIndex: n.CreateIndex, ModifyIndex: n.ModifyIndex,
	}
}

func (n catalogNode) record() *model.Node {
	return &model.Node{
		ID: strings.ToLower(n.ID), Name: n.Node, Address: n.Address,
		TaggedAddresses: n.TaggedAddresses, Meta: n.Meta, Locality: orNil(n.Locality),
		Indexes: model.Indexes{ModifyIndex: n.ModifyIndex},
	}
}

type agentService struct {
	Kind              string `json:",omitempty"`
	ID                string
	Service           string
	Tags              []string
	Address           string
	SocketPath        string                          `json:",omitempty"`
	TaggedAddresses   map[string]model.ServiceAddress `json:",omitempty"`
	Meta              map[string]string
	Port              int
	Ports             []model.ServicePort `json:",omitempty"`
	Weights           model.Weights
	EnableTagOverride bool
	Locality          model.Locality       `json:",omitzero"`
	Proxy             *model.ProxyConfig   `json:",omitzero"`
	Connect           *model.ConnectConfig `json:",omitzero"`
	CreateIndex       uint64               `json:",omitempty"`
	ModifyIndex       uint64               `json:",omitempty"`
}

func wireService(s *model.Service) agentService {
	return agentService{
		Kind: s.Kind, ID: s.ID, Service: s.Name, Tags: list(s.Tags),
		Address: s.Address, SocketPath: s.SocketPath, TaggedAddresses: s.TaggedAddresses,
		Meta: s.Meta, Port: s.DefaultPort(), Ports: s.Ports, Weights: s.Weights,
		EnableTagOverride: s.EnableTagOverride, Locality: orZero(s.Locality),
		Proxy: s.ProxyConfig(), Connect: s.ConnectConfig(),
		CreateIndex: s.CreateIndex, ModifyIndex: s.ModifyIndex,
	}
}

func (s agentService) record() *model.Service {
	service := &model.Service{
		Kind: s.Kind, ID: s.ID, Name: s.Service, Tags: s.Tags,
		Address: s.Address, SocketPath: s.SocketPath, TaggedAddresses: s.TaggedAddresses,
		Meta: s.Meta, Port: s.Port, Ports: s.Ports, Weights: s.Weights,
		EnableTagOverride: s.EnableTagOverride, Locality: orNil(s.Locality),
		Indexes: model.Indexes{ModifyIndex: s.ModifyIndex},
	}
	service.SetDefaults()
	service.SetMesh(s.Proxy, s.Connect)
	return service
}

// serviceRow shows an instance with the addresses at which the caller can reach it.
func (r *request) serviceRow(instance model.Instance) model.ServiceRow {
	datacenter := r.datacenter()
	row := model.NewServiceRow(datacenter, instance)
	if r.translates(datacenter) {
		service := r.showService(datacenter, instance.Service)
		row.Address, row.ServiceAddress, row.ServicePort = r.showNode(datacenter, instance.Node).Address, service.Address, service.Port
	}
	return row
}

// translates reports whether records from a datacenter are shown with their WAN addresses.
func (r *request) translates(datacenter string) bool {
	return r.settings.TranslateWAN && datacenter != r.api.Datacenter
}

// showNode is wireNode with the address at which the caller can reach it.
func (r *request) showNode(datacenter string, n *model.Node) catalogNode {
	node := wireNode(datacenter, n)
	if r.translates(datacenter) {
		node.Address = cmp.Or(n.TaggedAddresses["wan"], n.Address)
	}
	return node
}

// showService is wireService with the address at which the caller can reach it.
func (r *request) showService(datacenter string, s *model.Service) agentService {
	service := wireService(s)
	if wan := s.TaggedAddresses["wan"]; r.translates(datacenter) {
		service.Address, service.Port = cmp.Or(wan.Address, s.Address), cmp.Or(wan.Port, service.Port)
	}
	return service
}

func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

func orNil[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

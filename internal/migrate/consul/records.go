package consul

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/hashicorp/consul/api"

	"muster/internal/lib/loose"
	"muster/internal/mesh/entry"
	"muster/internal/model"
)

// Consul names a record's fields alike in its API's JSON and its archives'
// MessagePack, so these types read both.

// scope places a record in a part of Consul that Muster has no counterpart for.
type scope struct{ Namespace, Partition, PeerName string }

func (s scope) foreign() bool {
	return cmp.Or(s.Namespace, "default") != "default" || cmp.Or(s.Partition, "default") != "default" || s.PeerName != ""
}

type key struct {
	scope
	model.KVEntry
}

type session struct {
	ID, Name, Node string
	Behavior       model.Behavior
}

type policy struct {
	scope
	model.Policy
}

type role struct {
	scope
	model.Role
}

type token struct {
	scope
	model.Token
	// A token from before Consul 1.4 has rules, which lists leave out.
	Rules  string
	Legacy bool
}

type node struct {
	scope
	ID, Node, Address string
	TaggedAddresses   map[string]string
	Meta              map[string]string
	Locality          model.Locality
	ModifyIndex       uint64
}

func (n node) record() *model.Node {
	return &model.Node{
		ID: strings.ToLower(n.ID), Name: n.Node, Address: n.Address,
		TaggedAddresses: n.TaggedAddresses, Meta: n.Meta, Locality: orNil(n.Locality),
	}
}

type service struct {
	scope
	Kind, ID, Service, Address, SocketPath string

	Tags              []string
	TaggedAddresses   map[string]model.ServiceAddress
	Meta              map[string]string
	Port              int
	Ports             []model.ServicePort
	Weights           model.Weights
	EnableTagOverride bool
	Locality          model.Locality
	Proxy             map[string]any
	Connect           model.ConnectConfig
}

func (s service) record() (*model.Service, error) {
	record := &model.Service{
		Kind: s.Kind, ID: s.ID, Name: s.Service, Tags: s.Tags, Address: s.Address, TaggedAddresses: s.TaggedAddresses, Meta: s.Meta,
		Port: s.Port, Ports: s.Ports, SocketPath: s.SocketPath, Weights: s.Weights,
		EnableTagOverride: s.EnableTagOverride, Locality: orNil(s.Locality),
	}
	record.SetDefaults()
	var proxy model.ProxyConfig
	if _, err := loose.Decode(s.Proxy, &proxy); err != nil {
		return nil, fmt.Errorf("its Proxy: %w", err)
	}
	record.SetMesh(&proxy, &s.Connect)
	// Each cluster gives out its own virtual IPs.
	return record.WithoutVirtualIP(), cmp.Or(record.ValidateRecord(), entry.CheckRegistration(record))
}

type check struct {
	scope
	Node, CheckID, Name, Notes, Output, ServiceID, Type, Interval, Timeout string

	Status     model.Status
	Definition probe
}

func (c check) record() *model.Check {
	if c.Status.Validate() != nil {
		c.Status = model.Critical // Consul's catalog takes any word
	}
	return &model.Check{
		ID: c.CheckID, Name: c.Name, Status: c.Status, Notes: c.Notes, Output: c.Output, ServiceID: c.ServiceID,
		Type: c.Type, Interval: c.Interval, Timeout: c.Timeout, Definition: c.Definition.record(),
	}
}

type probe struct {
	model.Probe
	Interval, Timeout, DeregisterCriticalServiceAfter, TTL api.ReadableDuration
}

func (p probe) record() *model.Probe {
	record := p.Probe
	record.Interval, record.Timeout, record.TTL = time.Duration(p.Interval), time.Duration(p.Timeout), time.Duration(p.TTL)
	record.DeregisterCriticalServiceAfter = time.Duration(p.DeregisterCriticalServiceAfter)
	if record.H2PING == "" {
		record.H2PingUseTLS = nil
	}
	return orNil(record)
}

func orNil[T any](value T) *T {
	if reflect.ValueOf(value).IsZero() {
		return nil
	}
	return &value
}

package httpapi

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"muster/internal/model"
)

type healthCheck struct {
	Node        string
	CheckID     string
	Name        string
	Status      string
	Notes       string
	Output      string
	ServiceID   string
	ServiceName string
	ServiceTags []string
	Type        string
	Interval    string
	Timeout     string
	ExposedPort int
	Definition  probeDefinition
	CreateIndex uint64
	ModifyIndex uint64
}

// wireCheck shows a check. The service is nil for a check of the whole node.
func wireCheck(node string, service *model.Service, check *model.Check) healthCheck {
	return wireCheckEntry(model.NewCheckEntry(node, service, check))
}

func wireCheckEntry(e model.CheckEntry) healthCheck {
	c := e.Check
	return healthCheck{
		Node: e.Node, CheckID: c.ID, Name: c.Name, Status: string(c.Status), Notes: c.Notes, Output: c.Output,
		ServiceID: c.ServiceID, ServiceName: e.ServiceName, ServiceTags: list(e.ServiceTags),
		Type: c.Type, Interval: c.Interval, Timeout: c.Timeout, Definition: wireProbe(orZero(c.Definition)),
		CreateIndex: c.CreateIndex, ModifyIndex: c.ModifyIndex,
	}
}

// probeDefinition is what an external monitor reads to learn what to probe.
type probeDefinition struct {
	Interval                       string              `json:",omitempty"`
	Timeout                        string              `json:",omitempty"`
	DeregisterCriticalServiceAfter string              `json:",omitempty"`
	TTL                            string              `json:",omitempty"`
	HTTP                           string              `json:",omitempty"`
	Method                         string              `json:",omitempty"`
	Header                         map[string][]string `json:",omitempty"`
	Body                           string              `json:",omitempty"`
	DisableRedirects               bool                `json:",omitempty"`
	TCP                            string              `json:",omitempty"`
	TCPUseTLS                      bool                `json:",omitempty"`
	UDP                            string              `json:",omitempty"`
	GRPC                           string              `json:",omitempty"`
	GRPCUseTLS                     bool                `json:",omitempty"`
	H2PING                         string              `json:",omitempty"`
	H2PingUseTLS                   *bool               `json:",omitempty"`
	TLSServerName                  string              `json:",omitempty"`
	TLSSkipVerify                  bool                `json:",omitempty"`
	ScriptArgs                     []string            `json:",omitempty"`
	DockerContainerID              string              `json:",omitempty"`
	Shell                          string              `json:",omitempty"`
	AliasNode                      string              `json:",omitempty"`
	AliasService                   string              `json:",omitempty"`
	OSService                      string              `json:",omitempty"`
	SessionName                    string              `json:",omitempty"`
}

func wireProbe(p model.Probe) probeDefinition {
	text := func(d time.Duration) string {
		if d == 0 {
			return ""
		}
		return d.String()
	}
	return probeDefinition{
		Interval: text(p.Interval), Timeout: text(p.Timeout), TTL: text(p.TTL),
		DeregisterCriticalServiceAfter: text(p.DeregisterCriticalServiceAfter),

		HTTP: p.HTTP, Method: p.Method, Header: p.Header, Body: p.Body, DisableRedirects: p.DisableRedirects,
		TCP: p.TCP, TCPUseTLS: p.TCPUseTLS, UDP: p.UDP, GRPC: p.GRPC, GRPCUseTLS: p.GRPCUseTLS,
		H2PING: p.H2PING, H2PingUseTLS: p.H2PingUseTLS, TLSServerName: p.TLSServerName, TLSSkipVerify: p.TLSSkipVerify,
		ScriptArgs: slices.Concat(p.Args, p.ScriptArgs), DockerContainerID: p.DockerContainerID, Shell: p.Shell,
		AliasNode: p.AliasNode, AliasService: p.AliasService, OSService: p.OSService, SessionName: p.SessionName,
	}
}

// catalogCheck is a check as it is written to the catalog.
type catalogCheck struct {
	bodyScope
	Node        string
	CheckID     string
	Name        string
	Status      model.Status
	Notes       string
	Output      string
	ServiceID   string
	Type        string
	Interval    string
	Timeout     string
	Definition  catalogProbe
	ModifyIndex uint64
}

// catalogProbe is a type of its own so that it can have its own extraFields.
type catalogProbe model.Probe

func (c catalogCheck) record() *model.Check {
	probe := model.Probe(c.Definition)
	check := &model.Check{
		ID: c.CheckID, Name: c.Name, Status: c.Status, Notes: c.Notes, Output: c.Output, ServiceID: c.ServiceID,
		Type: cmp.Or(c.Type, probe.Type()), Interval: c.Interval, Timeout: c.Timeout,
		Indexes: model.Indexes{ModifyIndex: c.ModifyIndex},
	}
	if !reflect.ValueOf(probe).IsZero() {
		check.Definition = &probe
	}
	check.SetDefaults()
	return check
}

// serviceEntry is an instance with its checks.
type serviceEntry struct {
	Node    catalogNode
	Service agentService
	Checks  []healthCheck
}

func (r *request) serviceEntry(datacenter string, instance model.Instance) serviceEntry {
	entry := serviceEntry{
		Node:    r.showNode(datacenter, instance.Node),
		Service: r.showService(datacenter, instance.Service),
		Checks:  make([]healthCheck, len(instance.Checks)),
	}
	for i, check := range instance.Checks {
		service := instance.Service
		if check.ServiceID == "" {
			service = nil
		}
		entry.Checks[i] = wireCheck(instance.Node.Name, service, check)
	}
	return entry
}

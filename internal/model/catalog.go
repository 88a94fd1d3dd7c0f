package model

import (
	"cmp"
	"slices"
	"strings"
)

// Indexes says when a record was made and last changed, as state indexes.
type Indexes struct {
	CreateIndex uint64
	ModifyIndex uint64
}

// Node is a machine in the catalog.
type Node struct {
	ID              string // a UUID; empty for an external node registered without one
	Name            string // unique without regard to case, and changeable
	Address         string
	TaggedAddresses map[string]string
	Meta            map[string]string
	Locality        *Locality
	Indexes
}

// Key returns what the catalog keeps the node under: its ID, or for a node
// without one its name, as only an ID can carry a node through a rename.
func (n *Node) Key() string {
	if n.ID != "" {
		return n.ID
	}
	return "name:" + strings.ToLower(n.Name)
}

// HasMeta reports whether the node has all of these pairs.
func (n *Node) HasMeta(pairs map[string]string) bool {
	for key, want := range pairs {
		if value, ok := n.Meta[key]; !ok || value != want {
			return false
		}
	}
	return true
}

// Locality is where a node or service runs.
type Locality struct {
	Region string
	Zone   string
}

// Service is one instance of a service, on one node.
type Service struct {
	Kind              string
	ID                string
	Name              string
	Tags              []string
	Address           string // empty means the node's
	TaggedAddresses   map[string]ServiceAddress
	Meta              map[string]string
	Port              int
	Ports             []ServicePort
	SocketPath        string
	Weights           Weights
	EnableTagOverride bool
	Locality          *Locality
	Mesh              *MeshRecord `json:"-" cbor:"Mesh,omitzero"`
	Indexes
}

// SetDefaults fills in what a registration may leave out.
func (s *Service) SetDefaults() {
	s.ID = cmp.Or(s.ID, s.Name)
	if s.Weights == (Weights{}) { // which is also how Go clients send no weights
		s.Weights.Preset()
	}
}

// HasTag reports whether the service has the tag, in any case.
func (s *Service) HasTag(tag string) bool {
	return slices.ContainsFunc(s.Tags, func(own string) bool { return strings.EqualFold(own, tag) })
}

// DefaultPort returns the port to use when the caller names none.
func (s *Service) DefaultPort() int {
	for _, port := range s.Ports {
		if port.Default {
			return port.Port
		}
	}
	return s.Port
}

// ServiceAddress is another address at which an instance is reached.
type ServiceAddress struct {
	Address string
	Port    int
}

// ServicePort is one of the named ports of an instance.
type ServicePort struct {
	Name    string
	Port    int
	Default bool
}

// Weights are an instance's DNS SRV weights, by health.
type Weights struct {
	Passing int
	Warning int
}

// Preset gives each weight its default before a weights block is decoded, so that
// one left out is 1 and a warning weight written as 0 stays 0.
func (w *Weights) Preset() { *w = Weights{Passing: 1, Warning: 1} }

// Status is the health of a check.
type Status string

// The statuses, from best to worst.
const (
	Passing  Status = "passing"
	Warning  Status = "warning"
	Critical Status = "critical"
)

// Names that Consul's clients look for.
const (
	SerfCheckID              = "serfHealth"
	ServerServiceName        = "consul"
	NodeMaintenanceID        = "_node_maintenance"
	ServiceMaintenancePrefix = "_service_maintenance:"
)

// Check is the latest result of a health check. Its node's name and its
// service's name and tags are not repeated here, so a rename touches no check.
type Check struct {
	ID         string
	Name       string
	Status     Status
	Notes      string
	Output     string
	ServiceID  string // empty for a check of the whole node
	Type       string // "http", "ttl", "maintenance" and so on
	Interval   string
	Timeout    string
	Definition *Probe // kept for external monitors that register through the catalog
	Indexes
}

// SetDefaults fills in what a registration may leave out.
func (c *Check) SetDefaults() {
	c.ID = cmp.Or(c.ID, c.Name)
	c.Status = cmp.Or(c.Status, Critical)
}

// NodeDetail is a node with all that is registered on it, each list by ID.
type NodeDetail struct {
	Node     *Node // nil if there is no such node
	Services []*Service
	Checks   []*Check
}

// Instance is a service instance with all that decides its health.
type Instance struct {
	Node    *Node
	Service *Service
	Checks  []*Check // the node's checks, then the service's
	Removed bool     `cbor:",omitzero"` // only in a delta, which then gives just the names and the service's ID
}

// Status returns the worst status among the instance's checks.
func (i Instance) Status() Status { return WorstStatus(i.Checks) }

// WorstStatus returns the worst status among checks, or Passing if there are none.
func WorstStatus(checks []*Check) Status {
	worst := Passing
	for _, check := range checks {
		if check.Status == Critical {
			return Critical
		}
		if check.Status == Warning {
			worst = Warning
		}
	}
	return worst
}

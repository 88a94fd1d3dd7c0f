package model

import (
	"slices"
	"strings"
	"time"
)

// PreparedQuery is a stored service lookup, or a template for many.
type PreparedQuery struct {
	ID       string
	Name     string // unique without regard to case; a prefix, for a template
	Session  string // if set, the query ends with this session
	Token    string // if set, it is used instead of the caller's
	Template QueryTemplate
	Service  ServiceQuery
	DNS      QueryDNS
	Indexes
}

// ServiceQuery says which instances a prepared query returns.
type ServiceQuery struct {
	Service        string
	Failover       QueryFailover
	OnlyPassing    bool
	IgnoreCheckIDs []string
	Near           string   // a node, NearAgent or NearIP
	Tags           []string // a leading "!" excludes the tag
	NodeMeta       map[string]string
	ServiceMeta    map[string]string

	// These are read only so that they can be refused by name.
	Connect       bool
	SamenessGroup string `json:",omitempty"`
	Namespace     string `json:",omitempty"`
	Partition     string `json:",omitempty"`
}

// Values of Near that stand for whoever executes the query.
const (
	NearAgent = "_agent"
	NearIP    = "_ip"
)

// QueryFailover says where to look when no local instance is healthy.
type QueryFailover struct {
	NearestN    int
	Datacenters []string
	Targets     []QueryTarget
}

// QueryTarget is one place to fail over to: a peer or a datacenter.
type QueryTarget struct {
	Peer       string
	Datacenter string
	Partition  string `json:",omitempty"`
	Namespace  string `json:",omitempty"`
}

// QueryDNS says how a query's results are served over DNS.
type QueryDNS struct {
	TTL string // a duration, kept as it was written
}

// QueryResult is what executing a prepared query finds.
type QueryResult struct {
	Service    string
	Instances  []Instance
	DNS        QueryDNS
	Datacenter string // where the instances are
	Failovers  int    // how many other datacenters were tried
	Sorted     bool   // the instances are nearest first, and not shuffled
	Filtered   bool   // ACLs hid some instances
	Connect    bool   `cbor:",omitzero"` // the instances are those that take mesh traffic
	Peer       string `cbor:",omitzero"` // set if the instances are a peer's
}

// ErrQueryNotFound is of kind ErrNotFound, and has the text that Consul's clients match.
var ErrQueryNotFound = ErrNotFound.Errorf("Query not found")

// HiddenToken stands for a query's token before callers who may not see it.
const HiddenToken = "<hidden>"

// MaxQueryName bounds a query's name, in bytes, and so the search for a template.
const MaxQueryName = 255

// Each execution goes through a query's text, and through its lists for each instance.
const (
	MaxQueryEntries = 1024      // in all its lists and maps
	MaxQueryBytes   = 128 << 10 // of text in its Service
)

// Guarded reports whether query rules apply to it. One with no name is known only
// to those who have its ID.
func (q *PreparedQuery) Guarded() bool { return q.Name != "" || q.IsTemplate() }

// Validate refuses a query that could never be executed.
func (q *PreparedQuery) Validate() error {
	if err := q.validate(); err != nil {
		return KindOf(err).Errorf("Invalid prepared query: %w", err)
	}
	return nil
}

func (q *PreparedQuery) validate() error {
	switch {
	case !q.Guarded() && q.Session == "":
		// Anyone may create such a query, so something must clean it up.
		return ErrInvalid.Errorf("Must be bound to a session, or have a Name")
	case len(q.Name) > MaxQueryName:
		return ErrInvalid.Errorf("Name is longer than %d bytes", MaxQueryName)
	case q.Token == HiddenToken:
		// Keeping the stored token instead would lend it to whoever may edit the query.
		return ErrInvalid.Errorf("Bad Token %q: give the token itself, or none", HiddenToken)
	}
	if q.DNS.TTL != "" {
		if ttl, err := time.ParseDuration(q.DNS.TTL); err != nil || ttl < 0 {
			return ErrInvalid.Errorf("Bad DNS TTL %q, must be a duration such as \"10s\"", q.DNS.TTL)
		}
	}
	if err := q.Service.validate(); err != nil {
		return err
	}
	if err := q.Service.validateSize(); err != nil {
		return err
	}
	return q.validateTemplate()
}

func (s *ServiceQuery) validateSize() error {
	texts := slices.Concat(s.Tags, s.IgnoreCheckIDs, s.Failover.Datacenters)
	for _, target := range s.Failover.Targets {
		texts = append(texts, target.Datacenter+target.Peer)
	}
	for _, meta := range []map[string]string{s.NodeMeta, s.ServiceMeta} {
		for key, value := range meta {
			texts = append(texts, key+value)
		}
	}
	if len(texts) > MaxQueryEntries {
		return ErrInvalid.Errorf("Service has %d tags, check IDs, meta pairs and datacenters, and the limit is %d", len(texts), MaxQueryEntries)
	}
	size := len(s.Service) + len(s.Near)
	for _, text := range texts {
		size += len(text)
	}
	if size > MaxQueryBytes {
		return ErrInvalid.Errorf("Service has %d bytes of text, and the limit is %d", size, MaxQueryBytes)
	}
	return nil
}

func (s *ServiceQuery) validate() error {
	failover := s.Failover
	switch {
	case s.Service == "":
		return ErrInvalid.Errorf("Must provide a Service name to query")
	case failover.NearestN < 0:
		return ErrInvalid.Errorf("Bad NearestN '%d', must be >= 0", failover.NearestN)
	case len(failover.Targets) > 0 && (failover.NearestN > 0 || len(failover.Datacenters) > 0):
		return ErrInvalid.Errorf("Targets cannot be populated with NearestN or Datacenters")
	case s.SamenessGroup != "":
		return ErrUnsupported.Errorf("Service.SamenessGroup: sameness groups are not supported")
	case !isDefaultTenant(s.Namespace) || !isDefaultTenant(s.Partition):
		return ErrUnsupported.Errorf("Service: namespaces and partitions are not supported")
	}
	for i, target := range failover.Targets {
		switch {
		case !isDefaultTenant(target.Namespace) || !isDefaultTenant(target.Partition):
			return ErrUnsupported.Errorf("Failover.Targets[%d]: namespaces and partitions are not supported", i)
		case (target.Datacenter == "") == (target.Peer == ""):
			return ErrInvalid.Errorf("Failover.Targets[%d] needs a Datacenter or a Peer, and not both", i)
		}
	}
	return nil
}

func isDefaultTenant(name string) bool { return name == "" || name == "default" }

// Admits reports whether an instance of the service belongs in the results.
func (s *ServiceQuery) Admits(instance Instance) bool {
	for _, check := range instance.Checks {
		unhealthy := check.Status == Critical || check.Status == Warning && s.OnlyPassing
		if unhealthy && !slices.Contains(s.IgnoreCheckIDs, check.ID) {
			return false
		}
	}
	for _, rule := range s.Tags {
		tag, excluded := strings.CutPrefix(rule, "!")
		if excluded == instance.Service.HasTag(tag) {
			return false
		}
	}
	return instance.Node.HasMeta(s.NodeMeta) && holdsPairs(instance.Service.Meta, s.ServiceMeta)
}

func holdsPairs(meta, wanted map[string]string) bool {
	for key, value := range wanted {
		if has, ok := meta[key]; !ok || has != value {
			return false
		}
	}
	return true
}

// Order returns the places to try in turn, given the datacenters that are known,
// nearest first. It leaves out the local one, unknown ones and repeats.
func (f QueryFailover) Order(local string, known []string) (order []QueryTarget) {
	others := slices.DeleteFunc(slices.Clone(known), func(name string) bool { return name == local })
	var listed []QueryTarget
	for _, name := range slices.Concat(others[:min(f.NearestN, len(others))], f.Datacenters) {
		listed = append(listed, QueryTarget{Datacenter: name})
	}
	for _, target := range append(listed, f.Targets...) {
		target = QueryTarget{Peer: strings.ToLower(target.Peer), Datacenter: strings.ToLower(target.Datacenter)}
		if (target.Peer != "" || slices.Contains(others, target.Datacenter)) && !slices.Contains(order, target) {
			order = append(order, target)
		}
	}
	return order
}

// NamesPeer reports whether any target is a peer.
func (f QueryFailover) NamesPeer() bool {
	return slices.ContainsFunc(f.Targets, func(target QueryTarget) bool { return target.Peer != "" })
}

// Enabled reports whether any other datacenter may be tried.
func (f QueryFailover) Enabled() bool {
	return f.NearestN > 0 || len(f.Datacenters) > 0 || len(f.Targets) > 0
}

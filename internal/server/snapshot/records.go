package snapshot

import (
	"encoding/json"
	"fmt"
	"iter"

	"muster/internal/model"
	"muster/internal/state"
)

// A Record is one line of `snapshot decode`. Types and fields have Consul's names.
type Record struct {
	Data any
	Type string
}

// ID names an archive as Consul does.
func (h Header) ID() string { return fmt.Sprintf("%d-%d-%d", h.Term, h.Index, h.Created.UnixMilli()) }

type headerRecord struct {
	Version int
	ID      string
	Header
}

// A registration is a node, alone or with one service or check.
type registration struct {
	Datacenter, ID, Node, Address string
	TaggedAddresses, NodeMeta     map[string]string
	Service                       *serviceRecord
	Check                         *checkRecord
	Locality                      *model.Locality
	model.Indexes
}

// Consul has other names for a service's name and a check's ID. A field here hides
// the embedded one of the same name, and an empty one is left out.
type serviceRecord struct {
	*model.Service
	ServiceName string `json:"Service"`
	Name        string `json:",omitempty"`
}

type checkRecord struct {
	Node, CheckID string
	*model.Check
	ID string `json:",omitempty"`
}

// Records yields the header, and then what users stored. It leaves out indexes,
// tombstones and other bookkeeping.
func (a *Archive) Records(yield func(Record) bool) {
	s := a.State
	tokens, roles := s.Tokens(), s.Roles()
	for i, token := range tokens {
		tokens[i] = s.ShowToken(token)
	}
	for i, role := range roles {
		roles[i] = s.ShowRole(role)
	}
	for _, part := range []iter.Seq[Record]{
		recordsOf("SnapshotHeader", []headerRecord{{a.Format, a.ID(), a.Header}}),
		recordsOf("Register", a.registrations()),
		recordsOf("Session", s.Sessions()),
		recordsOf("ACLToken", tokens),
		recordsOf("ACLPolicy", s.Policies()),
		recordsOf("ACLRole", roles),
		recordsOf("ACLAuthMethod", a.authMethods()),
		recordsOf("ACLBindingRule", state.BindingRules.All(s)),
		recordsOf("KVS", s.KeysUnder("")),
		recordsOf("PreparedQuery", s.Queries()),
		recordsOf("ConfigEntry", state.ConfigEntries.All(s)),
		recordsOf("ConnectCA", s.MeshRoots()),
	} {
		for record := range part {
			if !yield(record) {
				return
			}
		}
	}
}

type authMethodRecord struct {
	*model.AuthMethod
	Config json.RawMessage
}

func (a *Archive) authMethods() (all []authMethodRecord) {
	for _, method := range state.AuthMethods.All(a.State) {
		all = append(all, authMethodRecord{method, json.RawMessage(method.Config)})
	}
	return all
}

func (a *Archive) registrations() (all []registration) {
	for _, node := range a.State.Nodes() {
		alone := registration{
			Datacenter: a.Datacenter, ID: node.ID, Node: node.Name, Address: node.Address,
			TaggedAddresses: node.TaggedAddresses, NodeMeta: node.Meta, Locality: node.Locality, Indexes: node.Indexes,
		}
		all = append(all, alone)
		for _, service := range a.State.Services(node.Key()) {
			with := alone
			with.Service = &serviceRecord{Service: service, ServiceName: service.Name}
			all = append(all, with)
		}
		for _, check := range a.State.Checks(node.Key()) {
			with := alone
			with.Check = &checkRecord{Node: node.Name, CheckID: check.ID, Check: check}
			all = append(all, with)
		}
	}
	return all
}

func recordsOf[T any](typ string, values []T) iter.Seq[Record] {
	return func(yield func(Record) bool) {
		for _, value := range values {
			if !yield(Record{value, typ}) {
				return
			}
		}
	}
}

package model

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// ImportKind is a kind of record that is carried over from Consul.
type ImportKind string

// The kinds of record that can be imported.
const (
	ImportPolicies ImportKind = "policies"
	ImportRoles    ImportKind = "roles"
	ImportTokens   ImportKind = "tokens"
	ImportKeys     ImportKind = "keys"
	ImportNodes    ImportKind = "nodes"
	ImportQueries  ImportKind = "queries"
	ImportEntries  ImportKind = "entries" // configuration entries, with intentions

	ImportAuthMethods  ImportKind = "auth-methods"
	ImportBindingRules ImportKind = "binding-rules"
)

// ImportKinds lists each kind after those that it may refer to.
var ImportKinds = []ImportKind{
	ImportPolicies, ImportRoles, ImportAuthMethods, ImportBindingRules, ImportTokens, ImportKeys, ImportNodes, ImportQueries, ImportEntries,
}

// ImportRecord is one record from Consul, in the one field that is set.
type ImportRecord struct {
	Policy *Policy        `json:",omitempty" cbor:",omitzero"`
	Role   *Role          `json:",omitempty" cbor:",omitzero"`
	Token  *Token         `json:",omitempty" cbor:",omitzero"`
	Key    *KVEntry       `json:",omitempty" cbor:",omitzero"`
	Node   *NodeDetail    `json:",omitempty" cbor:",omitzero"`
	Query  *PreparedQuery `json:",omitempty" cbor:",omitzero"`
	Entry  *ImportedEntry `json:",omitempty" cbor:",omitzero" level:"2"`

	AuthMethod  *AuthMethod  `json:",omitempty" cbor:",omitzero" level:"2"`
	BindingRule *BindingRule `json:",omitempty" cbor:",omitzero" level:"2"`

	// Mesh carries that field of the node's services, by their IDs, since their JSON leaves it out.
	Mesh map[string]*MeshRecord `json:",omitempty" cbor:"-"`

	// Digest is kept with the record, so that the importer can tell what it has sent.
	Digest string
}

// NodeImport returns the record of a node, ready to be sent as JSON.
func NodeImport(detail *NodeDetail) ImportRecord {
	record := ImportRecord{Node: detail, Mesh: map[string]*MeshRecord{}}
	for _, service := range detail.Services {
		if service.Mesh != nil {
			record.Mesh[service.ID] = service.Mesh
		}
	}
	return record
}

// AttachMesh completes a record that was received as JSON.
func (r ImportRecord) AttachMesh() {
	if r.Node == nil {
		return
	}
	for _, service := range r.Node.Services {
		if service != nil {
			service.Mesh = r.Mesh[service.ID]
		}
	}
}

// ImportedEntry is a configuration entry, whose types are above this package.
type ImportedEntry struct {
	ID   string // KIND/NAME, in lower case
	JSON string // in canonical form
}

// ImportRef identifies a record on both sides of an import.
type ImportRef struct {
	Kind ImportKind
	ID   string
}

// Ref returns the record's identity, which has no kind if the record is empty,
// and the name by which an operator knows it.
func (r ImportRecord) Ref() (_ ImportRef, name string) {
	switch {
	case r.Policy != nil:
		return ImportRef{ImportPolicies, strings.ToLower(r.Policy.ID)}, r.Policy.Name
	case r.Role != nil:
		return ImportRef{ImportRoles, strings.ToLower(r.Role.ID)}, r.Role.Name
	case r.AuthMethod != nil:
		return ImportRef{ImportAuthMethods, strings.ToLower(r.AuthMethod.Name)}, r.AuthMethod.Name
	case r.BindingRule != nil:
		return ImportRef{ImportBindingRules, strings.ToLower(r.BindingRule.ID)}, r.BindingRule.ID
	case r.Token != nil:
		// By secret, since both clusters are often configured with one management token.
		sum := sha256.Sum256([]byte(r.Token.SecretID))
		return ImportRef{ImportTokens, hex.EncodeToString(sum[:])}, r.Token.AccessorID
	case r.Key != nil:
		return ImportRef{ImportKeys, r.Key.Key}, r.Key.Key
	case r.Node != nil && r.Node.Node != nil:
		return ImportRef{ImportNodes, strings.ToLower(r.Node.Node.Name)}, r.Node.Node.Name
	case r.Query != nil:
		return ImportRef{ImportQueries, r.Query.ID}, cmp.Or(r.Query.Name, r.Query.ID)
	case r.Entry != nil:
		return ImportRef{ImportEntries, r.Entry.ID}, r.Entry.ID
	}
	return ImportRef{}, ""
}

// ImportBatch is changes to what has been imported. Removals come first.
type ImportBatch struct {
	Remove    []ImportRef
	Put       []ImportRecord
	Overwrite bool // put even what is claimed, unless it is pinned

	// Bases are set before all else.
	Bases []ImportBase `json:",omitempty" cbor:",omitzero" level:"2"`
	// AsOf, if set, spares the records that have changed after that index, since another
	// importer may have written something newer.
	AsOf uint64 `json:",omitempty" cbor:",omitzero" level:"2"`
}

// ImportStatus is how one of Muster's records stands with the importer.
type ImportStatus struct {
	Digest  string `json:",omitempty"` // of the latest import; empty if there was none
	Missing bool   `json:",omitempty"` // it has been deleted since
	Claimed bool   `json:",omitempty"` // Muster made, changed or deleted it, so imports leave it alone
	Pinned  bool   `json:",omitempty"` // an agent or a session holds it
	Agent   bool   `json:",omitempty"` // it is the node of an agent, on either side
	Version uint64 `json:",omitempty"` // an index that changes with the record; 0 if it is missing
}

// Accepts reports whether an import may replace the record.
func (s ImportStatus) Accepts(overwrite bool) bool { return !s.Claimed || overwrite && !s.Pinned }

// Omissions are what was left out of data that came from Consul.
type Omissions struct {
	Skipped map[string]int // how many records, by kind
	Refused []Refusal      // records of kinds that are otherwise carried over
	Locks   []HeldLock     // which stay behind with their sessions
}

// None reports whether nothing was left out.
func (o Omissions) None() bool { return len(o.Skipped)+len(o.Refused)+len(o.Locks) == 0 }

// Add takes in more omissions.
func (o *Omissions) Add(more Omissions) {
	for kind, count := range more.Skipped {
		o.Skip(kind, count)
	}
	o.Refused, o.Locks = append(o.Refused, more.Refused...), append(o.Locks, more.Locks...)
}

// Skip counts records that are left out.
func (o *Omissions) Skip(kind string, count int) {
	if o.Skipped == nil {
		o.Skipped = map[string]int{}
	}
	o.Skipped[kind] += count
}

// A Refusal says why one record could not be imported.
type Refusal struct {
	Kind   ImportKind
	Name   string
	Reason string
}

// HeldLock is a key that a session holds in Consul.
type HeldLock struct {
	Key     string
	Session string // its name, or else its ID
	Node    string
}

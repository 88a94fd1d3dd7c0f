package model

import "time"

// The records that every cluster with ACLs has, under Consul's IDs.
const (
	ManagementPolicyID = "00000000-0000-0000-0000-000000000001"
	ReadOnlyPolicyID   = "00000000-0000-0000-0000-000000000002"
	AnonymousAccessor  = "00000000-0000-0000-0000-000000000002"
	AnonymousSecret    = "anonymous"
)

// ErrUnknownToken refuses a secret that no token has, or whose token has expired.
var ErrUnknownToken = ErrDenied.Errorf("ACL not found") // Consul's clients match this text.

// Policy is a named set of rules.
type Policy struct {
	ID          string
	Name        string
	Description string
	Rules       string
	Datacenters []string `json:",omitempty"` // where it applies; empty for everywhere
	Hash        []byte
	Indexes
}

// Link names a policy or role. A request may give either field. The state keeps
// only the ID, and adds the present name to what it returns.
type Link struct{ ID, Name string }

// ServiceIdentity grants what a service needs to register and to discover others.
type ServiceIdentity struct {
	ServiceName string
	Datacenters []string `json:",omitempty"`
}

// NodeIdentity grants what an agent needs to keep its node in the catalog.
type NodeIdentity struct{ NodeName, Datacenter string }

// TemplatedPolicy grants the rules of a built-in template.
type TemplatedPolicy struct {
	TemplateName      string
	TemplateVariables TemplateVariables `json:",omitzero"`
	Datacenters       []string          `json:",omitempty"`
}

// TemplateVariables fill in a template.
type TemplateVariables struct{ Name string }

// Privileges are what both roles and tokens can be given.
type Privileges struct {
	Policies          []Link            `json:",omitempty"`
	ServiceIdentities []ServiceIdentity `json:",omitempty"`
	NodeIdentities    []NodeIdentity    `json:",omitempty"`
	TemplatedPolicies []TemplatedPolicy `json:",omitempty"`
}

// Role is a named set of privileges.
type Role struct {
	ID          string
	Name        string
	Description string
	Privileges
	Hash []byte
	Indexes
}

// Token is a secret and what its bearer may do. Its accessor ID is not secret.
type Token struct {
	AccessorID  string
	SecretID    string
	Name        string `json:",omitempty"`
	Description string
	Privileges
	Roles          []Link    `json:",omitempty"`
	Local          bool      // it exists and works in one datacenter only
	AuthMethod     string    `json:",omitempty" cbor:",omitzero" level:"2"` // if a login made it
	ExpirationTime time.Time `json:",omitzero"`
	CreateTime     time.Time
	Hash           []byte
	Indexes
}

// Expired reports whether the time at which a token expires, if any, has come.
func Expired(expiry, now time.Time) bool { return !expiry.IsZero() && !now.Before(expiry) }

// ACLSet is ACL records as one cluster hands them to another.
type ACLSet struct {
	Policies []*Policy
	Roles    []*Role
	Tokens   []*Token

	DeletedPolicies, DeletedRoles, DeletedTokens []string // IDs

	// These come only with the tokens.
	AuthMethods         []*AuthMethod  `cbor:",omitzero" level:"2"`
	BindingRules        []*BindingRule `cbor:",omitzero" level:"2"`
	DeletedAuthMethods  []string       `cbor:",omitzero" level:"2"`
	DeletedBindingRules []string       `cbor:",omitzero" level:"2"`
}

// ReplicationStatus says how a datacenter's copy of the primary's ACLs is doing.
type ReplicationStatus struct {
	Enabled              bool
	Running              bool
	SourceDatacenter     string
	ReplicationType      string // "policies", which includes roles, or "tokens" for everything
	ReplicatedIndex      uint64
	ReplicatedRoleIndex  uint64
	ReplicatedTokenIndex uint64
	LastSuccess          time.Time
	LastError            time.Time
	LastErrorMessage     string
}

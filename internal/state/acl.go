package state

import (
	"bytes"

	"muster/internal/model"
)

// Policies holds the ACL policies. Deleting one takes it from all that link to it.
var Policies = newCollection(schema[model.Policy]{
	table: "acl.policies", command: "acl.policy", level: 1, noun: "policy",
	topic:      Topic{"acl.policies", ""},
	dependents: []Topic{RolesTopic(), TokensTopic(), RightsTopic},
	id:         func(p *model.Policy) *string { return &p.ID },
	indexes:    func(p *model.Policy) *model.Indexes { return &p.Indexes },
	name:       func(p *model.Policy) string { return p.Name },
	check: func(_ *Snapshot, p, old *model.Policy) error {
		if old != nil && model.IsBuiltinPolicy(old.ID) && (p.Rules != old.Rules || len(p.Datacenters) > 0) {
			return model.ErrInvalid.Errorf("Changing the Rules or Datacenters of the builtin policy %q is not permitted", old.Name)
		}
		return nil
	},
	checkDelete: func(_ *Snapshot, id string) error {
		if model.IsBuiltinPolicy(id) {
			return model.ErrInvalid.Errorf("Deletion of a builtin policy is not permitted")
		}
		return nil
	},
	normalize: func(p *model.Policy) { p.Hash = p.ContentHash() },
	equal:     func(a, b *model.Policy) bool { return bytes.Equal(a.Hash, b.Hash) },
	history:   recordHistory[model.Policy]{kind: model.PolicySubject},
})

// Roles holds the ACL roles. Deleting one takes it from the tokens that link to it.
var Roles = newCollection(schema[model.Role]{
	table: "acl.roles", command: "acl.role", level: 1, noun: "role",
	topic:      RolesTopic(),
	dependents: []Topic{TokensTopic(), RightsTopic},
	id:         func(r *model.Role) *string { return &r.ID },
	indexes:    func(r *model.Role) *model.Indexes { return &r.Indexes },
	name:       func(r *model.Role) string { return r.Name },
	check: func(s *Snapshot, r, _ *model.Role) (err error) {
		r.Policies, err = Policies.resolveLinks(s, r.Policies)
		return err
	},
	normalize: func(r *model.Role) {
		r.Policies = bareLinks(r.Policies)
		r.Hash = r.ContentHash()
	},
	equal: func(a, b *model.Role) bool { return bytes.Equal(a.Hash, b.Hash) },
	show: func(s *Snapshot, r *model.Role) *model.Role {
		shown := *r
		shown.Policies = Policies.nameLinks(s, r.Policies)
		return &shown
	},
})

// RolesTopic is the topic of every role. Roles show their policies' names, so it
// changes with those too.
func RolesTopic() Topic { return Topic{"acl.roles", ""} }

// Policy returns the policy with an ID, or nil.
func (s *Snapshot) Policy(id string) *model.Policy { return Policies.Get(s, id) }

// PolicyByName returns the policy with a name in any case, or nil.
func (s *Snapshot) PolicyByName(name string) *model.Policy { return Policies.ByName(s, name) }

// Policies returns every policy, by ID.
func (s *Snapshot) Policies() []*model.Policy { return Policies.All(s) }

// Role returns the role with an ID as it is stored, or nil.
func (s *Snapshot) Role(id string) *model.Role { return Roles.Get(s, id) }

// RoleByName returns the role with a name in any case, or nil.
func (s *Snapshot) RoleByName(name string) *model.Role { return Roles.ByName(s, name) }

// Roles returns every role as it is stored, by ID.
func (s *Snapshot) Roles() []*model.Role { return Roles.All(s) }

// ShowRole returns a stored role with its links named, and without those to
// deleted policies.
func (s *Snapshot) ShowRole(role *model.Role) *model.Role { return Roles.Show(s, role) }

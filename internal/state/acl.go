package state

import (
	"bytes"
	"slices"

	"muster/internal/model"
)

var (
	policies    = newTable[*model.Policy]("acl.policies")
	roles       = newTable[*model.Role]("acl.roles")
	policyNames = nameIndex{newTable[string]("acl.policies.names"), "policy"}
	roleNames   = nameIndex{newTable[string]("acl.roles.names"), "role"}

	deletedPolicies = newTombstones("acl.policies.deleted")
	deletedRoles    = newTombstones("acl.roles.deleted")
)

// PoliciesTopic is the topic of every policy.
func PoliciesTopic() Topic { return Topic{"acl.policies", ""} }

// RolesTopic is the topic of every role. Roles show their policies' names, so it
// changes with those too.
func RolesTopic() Topic { return Topic{"acl.roles", ""} }

// A nameIndex maps a folded name and an ID to the ID. A copy from another
// datacenter may give a name to two records for a moment.
type nameIndex struct {
	table[string]
	noun string
}

func (n nameIndex) find(s *Snapshot, name string) string {
	for _, id := range n.scan(s, join(fold(name), "")) {
		return id
	}
	return ""
}

// Policy returns the policy with an ID, or nil.
func (s *Snapshot) Policy(id string) *model.Policy { return policies.get(s, fold(id)) }

// PolicyByName returns the policy with a name in any case, or nil.
func (s *Snapshot) PolicyByName(name string) *model.Policy {
	return s.Policy(policyNames.find(s, name))
}

// Policies returns every policy, by ID.
func (s *Snapshot) Policies() []*model.Policy { return policies.values(s, "") }

// Role returns the role with an ID as it is stored, or nil.
func (s *Snapshot) Role(id string) *model.Role { return roles.get(s, fold(id)) }

// RoleByName returns the role with a name in any case, or nil.
func (s *Snapshot) RoleByName(name string) *model.Role { return s.Role(roleNames.find(s, name)) }

// Roles returns every role as it is stored, by ID.
func (s *Snapshot) Roles() []*model.Role { return roles.values(s, "") }

// ShowRole returns a stored role with its links named, and without those to
// deleted policies.
func (s *Snapshot) ShowRole(role *model.Role) *model.Role {
	if role == nil {
		return nil
	}
	shown := *role
	shown.Policies = nameLinks(role.Policies, s.policyName)
	return &shown
}

func (s *Snapshot) policyName(id string) string {
	if policy := s.Policy(id); policy != nil {
		return policy.Name
	}
	return ""
}

func (s *Snapshot) roleName(id string) string {
	if role := s.Role(id); role != nil {
		return role.Name
	}
	return ""
}

func nameLinks(links []model.Link, nameOf func(id string) string) (named []model.Link) {
	for _, link := range links {
		if link.Name = nameOf(link.ID); link.Name != "" {
			named = append(named, link)
		}
	}
	return named
}

// resolve turns the links of a request into those that are stored.
func (n nameIndex) resolve(s *Snapshot, links []model.Link, nameOf func(id string) string) (resolved []model.Link, _ error) {
	seen := map[string]bool{}
	for _, link := range links {
		id := fold(link.ID)
		if id == "" {
			if id = n.find(s, link.Name); id == "" {
				return nil, model.ErrInvalid.Errorf("No such ACL %s with name %q", n.noun, link.Name)
			}
		} else if nameOf(id) == "" {
			return nil, model.ErrInvalid.Errorf("No such ACL %s with ID %q", n.noun, link.ID)
		}
		if !seen[id] {
			seen[id], resolved = true, append(resolved, model.Link{ID: id})
		}
	}
	return resolved, nil
}

// ACLWrite creates a policy or role, or replaces the one with its ID.
type ACLWrite[T any] struct {
	Record T
	Create bool
	CAS    *uint64 `cbor:",omitzero" level:"2"` // the ModifyIndex that the record must have
}

// CheckUnchanged returns model.ErrConflict if a record does not have the ModifyIndex
// that an update expects, if it expects one.
func CheckUnchanged(noun string, stored model.Indexes, expected *uint64) error {
	if expected != nil && *expected != stored.ModifyIndex {
		return model.ErrConflict.Errorf("the %s has changed since it was read: its ModifyIndex is %d, not %d", noun, stored.ModifyIndex, *expected)
	}
	return nil
}

// SetPolicy stores a valid policy, and returns it as stored.
var SetPolicy = command("acl.policy.set", func(tx *Txn, w ACLWrite[model.Policy]) (*model.Policy, error) {
	policy, old := w.Record, tx.Policy(w.Record.ID)
	switch other := tx.PolicyByName(policy.Name); {
	case old == nil && !w.Create:
		return nil, model.ErrNotFound.Errorf("cannot find policy %q", policy.ID)
	case other != nil && other != old:
		return nil, model.ErrInvalid.Errorf("Invalid Policy: A Policy with Name %q already exists", policy.Name)
	case old != nil && model.IsBuiltinPolicy(old.ID) && (policy.Rules != old.Rules || len(policy.Datacenters) > 0):
		return nil, model.ErrInvalid.Errorf("Changing the Rules or Datacenters of the builtin policy %q is not permitted", old.Name)
	}
	if old != nil {
		if err := CheckUnchanged("policy", old.Indexes, w.CAS); err != nil {
			return nil, err
		}
	}
	tx.putPolicy(policy)
	return tx.Policy(policy.ID), nil
})

// DeletePolicy removes the policy with an ID, and so from all that link to it.
var DeletePolicy = command("acl.policy.delete", func(tx *Txn, id string) (bool, error) {
	switch {
	case model.IsBuiltinPolicy(id):
		return false, model.ErrInvalid.Errorf("Deletion of a builtin policy is not permitted")
	case !tx.dropPolicy(id):
		return false, model.ErrNotFound.Errorf("Cannot find policy to delete")
	}
	return true, nil
})

// SetRole stores a valid role, and returns it as it is shown.
var SetRole = command("acl.role.set", func(tx *Txn, w ACLWrite[model.Role]) (_ *model.Role, err error) {
	role, old := w.Record, tx.Role(w.Record.ID)
	switch other := tx.RoleByName(role.Name); {
	case old == nil && !w.Create:
		return nil, model.ErrNotFound.Errorf("cannot find role %q", role.ID)
	case other != nil && other != old:
		return nil, model.ErrInvalid.Errorf("Invalid Role: A Role with Name %q already exists", role.Name)
	}
	if old != nil {
		if err := CheckUnchanged("role", old.Indexes, w.CAS); err != nil {
			return nil, err
		}
	}
	if role.Policies, err = policyNames.resolve(tx.Snapshot, role.Policies, tx.policyName); err != nil {
		return nil, err
	}
	tx.putRole(role)
	return tx.ShowRole(tx.Role(role.ID)), nil
})

// DeleteRole removes the role with an ID, and so from the tokens that link to it.
var DeleteRole = command("acl.role.delete", func(tx *Txn, id string) (bool, error) {
	if !tx.dropRole(id) {
		return false, model.ErrNotFound.Errorf("Cannot find role to delete")
	}
	return true, nil
})

func (tx *Txn) putPolicy(policy model.Policy) {
	policy.ID, policy.Indexes = fold(policy.ID), model.Indexes{}
	policy.Hash = policy.ContentHash()
	if old := tx.Policy(policy.ID); old != nil {
		if bytes.Equal(old.Hash, policy.Hash) {
			return
		}
		policy.Indexes = old.Indexes
		policyNames.delete(tx, join(fold(old.Name), old.ID))
	}
	policy.Indexes = tx.stamp(policy.Indexes)
	policies.put(tx, policy.ID, &policy)
	policyNames.put(tx, join(fold(policy.Name), policy.ID), policy.ID)
	deletedPolicies.delete(tx, policy.ID)
	tx.touchRules(PoliciesTopic())
}

func (tx *Txn) dropPolicy(id string) bool {
	old := tx.Policy(id)
	if old != nil {
		policies.delete(tx, old.ID)
		policyNames.delete(tx, join(fold(old.Name), old.ID))
		deletedPolicies.bury(tx, old.ID)
		tx.touchRules(PoliciesTopic())
	}
	return old != nil
}

func (tx *Txn) putRole(role model.Role) {
	role.ID, role.Indexes, role.Policies = fold(role.ID), model.Indexes{}, bareLinks(role.Policies)
	role.Hash = role.ContentHash()
	if old := tx.Role(role.ID); old != nil {
		if bytes.Equal(old.Hash, role.Hash) {
			return
		}
		role.Indexes = old.Indexes
		roleNames.delete(tx, join(fold(old.Name), old.ID))
	}
	role.Indexes = tx.stamp(role.Indexes)
	roles.put(tx, role.ID, &role)
	roleNames.put(tx, join(fold(role.Name), role.ID), role.ID)
	deletedRoles.delete(tx, role.ID)
	tx.touchRules(RolesTopic())
}

func (tx *Txn) dropRole(id string) bool {
	old := tx.Role(id)
	if old != nil {
		roles.delete(tx, old.ID)
		roleNames.delete(tx, join(fold(old.Name), old.ID))
		deletedRoles.bury(tx, old.ID)
		tx.touchRules(RolesTopic())
	}
	return old != nil
}

func bareLinks(links []model.Link) []model.Link {
	bare := slices.Clone(links)
	for i, link := range bare {
		bare[i] = model.Link{ID: fold(link.ID)}
	}
	return bare
}

// touchRules records a change to a policy or role, which tokens show and live by.
func (tx *Txn) touchRules(changed Topic) {
	for _, topic := range []Topic{changed, RolesTopic(), TokensTopic(), RightsTopic} {
		tx.touch(topic)
	}
}

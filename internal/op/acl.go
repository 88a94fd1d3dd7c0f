package op

import (
	"cmp"
	"strings"

	"github.com/google/uuid"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// ErrACLsOff refuses every ACL operation while ACLs are off. Otherwise anyone
// could leave a token behind for the day they are turned on.
var ErrACLsOff = model.ErrUnsupported.Errorf("ACL support disabled") // Consul's clients match this text.

func requireACL(rights *acl.Rights, access acl.Access) error {
	if rights == acl.Unrestricted {
		return ErrACLsOff
	}
	return rights.Require(acl.ACL, "", access)
}

func readsACLs[Q any](rights *acl.Rights, _ Q) error { return requireACL(rights, acl.Read) }

func writesACLs[Q any](rights *acl.Rights, _ *state.Snapshot, _ Q) error {
	return requireACL(rights, acl.Write)
}

// rescues is the Allow of what brings a broken cluster back.
func rescues[Q any](rights *acl.Rights, _ *state.Snapshot, _ Q) error { return rights.RequireRescue() }

// prepareCAS returns the index that apply is to check. During an upgrade from level 1 the
// log cannot carry one, so the leader's own check has to do. A missing record is left
// for apply to report.
func prepareCAS(s *state.Snapshot, noun string, stored model.Indexes, expected *uint64) (*uint64, error) {
	switch {
	case s.Level() >= 2:
		return expected, nil
	case stored.ModifyIndex == 0:
		return nil, nil
	}
	return nil, state.CheckUnchanged(noun, stored, expected)
}

// GetPolicy reads a policy by its ID or else its name. The reply is nil if it is missing.
var GetPolicy = read(Read[model.Link, *model.Policy]{
	Name:  "ACL.GetPolicy",
	Topic: func(model.Link) state.Topic { return state.PoliciesTopic() },
	Allow: readsACLs[model.Link],
	Run: func(s *state.Snapshot, link model.Link) (*model.Policy, error) {
		return cmp.Or(s.Policy(link.ID), s.PolicyByName(link.Name)), nil
	},
})

// ListPolicies reads every policy.
var ListPolicies = read(Read[None, []*model.Policy]{
	Name:  "ACL.ListPolicies",
	Topic: func(None) state.Topic { return state.PoliciesTopic() },
	Allow: readsACLs[None],
	Run:   func(s *state.Snapshot, _ None) ([]*model.Policy, error) { return s.Policies(), nil },
})

// SetPolicy creates or replaces a policy.
var SetPolicy = write(Write[state.ACLWrite[model.Policy], *model.Policy]{
	Name:  "ACL.SetPolicy",
	Allow: writesACLs[state.ACLWrite[model.Policy]],
	Prepare: func(s *state.Snapshot, w state.ACLWrite[model.Policy]) (_ state.ACLWrite[model.Policy], err error) {
		if w.Create {
			w.Record.ID = uuid.NewString()
		}
		w.CAS, err = prepareCAS(s, "policy", cmp.Or(s.Policy(w.Record.ID), &model.Policy{}).Indexes, w.CAS)
		return w, cmp.Or(err, w.Record.Validate(), acl.Check(w.Record.Rules))
	},
	Command: state.SetPolicy,
})

// DeletePolicy removes the policy with an ID.
var DeletePolicy = write(Write[string, bool]{Name: "ACL.DeletePolicy", Allow: writesACLs[string], Command: state.DeletePolicy})

// GetRole reads a role by its ID or else its name. The reply is nil if it is missing.
var GetRole = read(Read[model.Link, *model.Role]{
	Name:  "ACL.GetRole",
	Topic: func(model.Link) state.Topic { return state.RolesTopic() },
	Allow: readsACLs[model.Link],
	Run: func(s *state.Snapshot, link model.Link) (*model.Role, error) {
		return s.ShowRole(cmp.Or(s.Role(link.ID), s.RoleByName(link.Name))), nil
	},
})

// ListRoles reads the roles that link to the policy with an ID, or all if it is empty.
var ListRoles = read(Read[string, []*model.Role]{
	Name:  "ACL.ListRoles",
	Topic: func(string) state.Topic { return state.RolesTopic() },
	Allow: readsACLs[string],
	Run: func(s *state.Snapshot, policy string) (roles []*model.Role, _ error) {
		for _, role := range s.Roles() {
			if role = s.ShowRole(role); linksTo(role.Policies, policy) {
				roles = append(roles, role)
			}
		}
		return roles, nil
	},
})

// linksTo is a filter, which an empty ID leaves open.
func linksTo(links []model.Link, id string) bool {
	return id == "" || model.HasLink(links, strings.ToLower(id))
}

// SetRole creates or replaces a role.
var SetRole = write(Write[state.ACLWrite[model.Role], *model.Role]{
	Name:  "ACL.SetRole",
	Allow: writesACLs[state.ACLWrite[model.Role]],
	Prepare: func(s *state.Snapshot, w state.ACLWrite[model.Role]) (_ state.ACLWrite[model.Role], err error) {
		if w.Create {
			w.Record.ID = uuid.NewString()
		}
		w.CAS, err = prepareCAS(s, "role", cmp.Or(s.Role(w.Record.ID), &model.Role{}).Indexes, w.CAS)
		return w, cmp.Or(err, w.Record.Validate(), acl.CheckPrivileges(w.Record.Privileges))
	},
	Command: state.SetRole,
})

// DeleteRole removes the role with an ID.
var DeleteRole = write(Write[string, bool]{Name: "ACL.DeleteRole", Allow: writesACLs[string], Command: state.DeleteRole})

// GlobalACLsRequest says whether tokens are wanted, as well as policies and roles.
type GlobalACLsRequest struct{ Tokens bool }

// GlobalACLs reads what secondary datacenters copy from the primary.
var GlobalACLs = read(Read[GlobalACLsRequest, model.ACLSet]{
	Name: "ACL.Global",
	Topic: func(q GlobalACLsRequest) state.Topic {
		if q.Tokens {
			return state.TokensTopic()
		}
		return state.RolesTopic()
	},
	Allow: func(rights *acl.Rights, q GlobalACLsRequest) error {
		if q.Tokens {
			return requireACL(rights, acl.Write) // the reply holds their secrets
		}
		return requireACL(rights, acl.Read)
	},
	Run: func(s *state.Snapshot, q GlobalACLsRequest) (model.ACLSet, error) { return s.GlobalACLs(q.Tokens), nil },
	// Only the replicator asks, and its state is the earlier reply, so there is no Patch.
	Delta: func(s *state.Snapshot, q GlobalACLsRequest, since uint64) (model.ACLSet, bool) {
		return s.GlobalACLsSince(q.Tokens, since)
	},
})

// ReplicationStatus asks the leader how its copy of the primary's ACLs is doing.
var ReplicationStatus = action(Action[None, model.ReplicationStatus]{
	Name:     "ACL.ReplicationStatus",
	Public:   "it must answer while a broken replication keeps every token from working, and tells only indexes and times",
	ReadOnly: true,
})
